#include "daemon/commands/export.h"

#include <fmt/core.h>

#include "daemon/client/history_profile.h"
#include "daemon/commands/open.h"
#include "daemon/system/invoker.h"
#include "daemon/terminal/log.h"
#include "daemon/terminal/quantities.h"
#include "symbolizer/formats/profile_file.h"

namespace ocs {

int export_history(const ExportOptions& options) {
  const OutputFile file(options.output, sudo_invoker());
  const Profile profile = fetch_history(options.socket, options.request);
  constexpr std::size_t kMostCaveats = 5;
  for (const Figure& caveat :
       std::span(profile.figures).first(std::min(profile.figures.size(), kMostCaveats)))
    log::warning(Error(std::get<std::string>(caveat.value)));
  if (profile.figures.size() > kMostCaveats)
    log::warning(Error("there are more gaps, which the profile lists"));

  const std::uint64_t bytes = write_profile(profile, Measure::kTime, file);
  std::uint64_t weight = 0;
  std::size_t processes = 0;
  for (const Track& track : profile.tracks) {
    for (const Sample& sample : track.samples) weight += sample.weight;
    processes += track.runs.size();
  }
  log::info(fmt::format("ocsampled: wrote {} ({}): {:.2f} s of CPU time in {} process{}",
                        file.path(), show_bytes(static_cast<double>(bytes)),
                        static_cast<double>(weight * profile.interval_ns) / kSecond, processes,
                        processes == 1 ? "" : "es"));
  if (weight == 0)
    log::info("  no samples: the history has none of your OCaml programs that match, in that time");
  if (options.open) show_profile(profile, {.input = options.output}, StopSignals(), 0);
  return 0;
}

}  // namespace ocs

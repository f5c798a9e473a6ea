#include "daemon/commands/convert.h"

#include <fmt/core.h>

#include "daemon/system/invoker.h"
#include "daemon/terminal/log.h"
#include "daemon/terminal/quantities.h"
#include "symbolizer/formats/profile_file.h"

namespace ocs {

int convert(const ConvertOptions& options) {
  const OutputFile file(options.output, sudo_invoker());
  Profile profile = load(options.input, options.view);
  if (options.view.by != By::kFunction) regroup(profile, group(profile, options.view));
  shorten_recursion(profile, options.recursion);
  const Selection& selection = options.view.selection;
  if (!selection.focus.empty() || !selection.ignore.empty() || selection.from || selection.to)
    drop_unsampled(profile);
  const std::uint64_t bytes = write_profile(profile, options.view.measure, file);
  log::info(
      fmt::format("ocsampled: wrote {} ({})", file.path(), show_bytes(static_cast<double>(bytes))));
  if (options.view.measure != Measure::kTime && format_of(file.path()) == FileFormat::kFolded)
    log::info(
        "  its counts are bytes, which the format cannot say: ocsampled would read them as time");
  return 0;
}

}  // namespace ocs

#include "cli/commands/ending_caveats.h"

#include <fmt/core.h>

#include "daemon/log/log.h"

namespace ocs {

void add_ending_caveats(Profile& profile, const Statistics& statistics,
                        std::span<const Pid> targets, bool targets_exited) {
  const auto add = [&](const Error& caveat) {
    log::warning(caveat);
    profile.figures.push_back({kCaveat, Figure::Unit::kText, caveat.what()});
  };
  for (const Track& track : profile.tracks) {
    for (const Run& run : track.runs) {
      if (!run.outcome.starts_with("killed") || std::ranges::count(targets, run.pid) == 0) continue;
      add(Error(fmt::format("process {} was {}, so the profile has only part of its work", run.pid,
                            run.outcome)));
    }
  }
  const std::uint64_t running = statistics.running_processes;
  if (!targets_exited || running == 0) return;
  add(Error(fmt::format("{} descendant{} outlived the recording, which lacks {} later work",
                        running, running == 1 ? "" : "s", running == 1 ? "its" : "their"),
            "make the command wait for its children, or record with --all"));
}

}  // namespace ocs

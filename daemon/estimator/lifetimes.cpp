#include "daemon/estimator/lifetimes.h"

#include <fmt/core.h>

#include "symbolizer/base/quantities.h"

namespace ocs {

void add_lifetimes(Batch& batch, const BlockLifetimes& lifetimes) {
  double live = 0;
  double lost = 0;
  double unproven = 0;
  Time as_of = 0;
  const auto add_life = [&](RawSample& sample, Pid pid, Time end) {
    const auto found = lifetimes.find({sample.time, pid});
    const auto [alive_at, dead_at] = found == lifetimes.end() ? BlockLifetime{0, 0} : found->second;
    const auto after = [&](Time time) {
      return static_cast<std::uint32_t>(
          (std::max(time, sample.time) - sample.time + kMillisecond - 1) / kMillisecond);
    };
    const bool is_live = dead_at == kForever && alive_at != 0;
    sample.labels |= kTracked | (is_live ? kAliveAtEnd : 0);
    sample.life = is_live ? Lifetime{after(end), after(end)}
                          : Lifetime{after(alive_at), after(dead_at % kForever)};
    if (is_live) as_of = std::max(as_of, alive_at);
    if (dead_at == 0 || dead_at == kForever)
      (is_live ? live : dead_at == 0 ? lost : unproven) += static_cast<double>(sample.weight);
  };
  for (auto& [process, threads] : batch.processes) {
    for (auto& [tid, thread] : threads) {
      for (RawSample& sample : thread.series[SeriesId::kAllocation]) {
        if ((sample.labels & (kPromoted | kInMajorHeap)) != 0)
          add_life(sample, process->pid, process->end.value_or(batch.end));
      }
    }
  }

  const auto diagnose = [&](Diagnostic::Kind kind, double bytes, std::string text) {
    batch.diagnostics.push_back(
        {kind, std::move(text), {{"bytes", bytes}}, "", DiagnosticScope::kLifetimes});
  };
  constexpr double kNoticeable = 0.05;
  if (unproven > kNoticeable * live) {
    diagnose(Diagnostic::Kind::kStaleLiveBytes, unproven,
             as_of == 0
                 ? "no whole major cycle found a sampled block alive, so nothing counts as live; "
                   "record for longer, or take a snapshot with ocsampled heap"
                 : fmt::format(
                       "live bytes are as of {:.2f} s, when the last whole major cycle began; "
                       "the {} that entered the major heap since then is not counted",
                       static_cast<double>(as_of - batch.start) / kSecond, show_bytes(unproven)));
  }
  if (lost > kNoticeable * live) {
    diagnose(
        Diagnostic::Kind::kLostBlocks, lost,
        fmt::format("{} counts as dead from when it was lost track of: a compaction moved it, or "
                    "its blocks could not be followed",
                    show_bytes(lost)));
  }
}

}  // namespace ocs

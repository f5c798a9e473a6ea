#include "daemon/estimator/lifetimes.h"

namespace ocs {
namespace {

void add_lifetime(RawSample& sample, BlockLifetime lifetime, Time end) {
  const auto after = [&](Time time) {
    return static_cast<std::uint32_t>(
        (std::max(time, sample.time) - sample.time + kMillisecond - 1) / kMillisecond);
  };
  sample.labels |= lifetime.is_alive_at_end() ? Labels{kTracked | kAliveAtEnd} : kTracked;
  sample.life = lifetime.is_alive_at_end()
                    ? Lifetime{after(end), after(end)}
                    : Lifetime{after(lifetime.alive_at), after(lifetime.dead_at % kForever)};
}

}  // namespace

void add_lifetimes(Batch& batch, const BlockLifetimes& lifetimes) {
  for (auto& [process, threads] : batch.processes) {
    for (auto& [tid, thread] : threads) {
      for (RawSample& sample : thread.series[SeriesId::kAllocation]) {
        if (!is_in_major_heap(sample)) continue;
        const auto found = lifetimes.find({sample.time, process->pid});
        add_lifetime(sample, found == lifetimes.end() ? BlockLifetime() : found->second,
                     process->end.value_or(batch.end));
      }
    }
  }
}

}  // namespace ocs

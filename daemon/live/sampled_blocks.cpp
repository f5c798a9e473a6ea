#include "daemon/live/sampled_blocks.h"

namespace ocs {

std::vector<SampledBlock> list_sampled_blocks(std::span<const ocs_heap> heaps, Pid pid,
                                              const ProcessReader& read) {
  const auto word_at = [&](Address address) {
    std::uint64_t word = 0;
    return read(address, std::as_writable_bytes(std::span(&word, 1))) ? word : 0;
  };
  const auto used = [](const auto& samples, std::size_t count) {
    return std::span(samples).first(std::min(count, std::size(samples)));
  };
  std::vector<SampledBlock> blocks;
  for (const ocs_heap& heap : heaps) {
    if (heap.pid != pid) continue;
    const ocs_old_samples& old = heap.old;
    if (word_at(old.compactions) == old.compactions_seen &&
        (old.cycles_seen == 0 || word_at(old.cycles) <= old.cycles_seen)) {
      for (const ocs_old_sample& sample : used(old.samples, old.count))
        blocks.push_back({sample.time, sample.block - 8});
    }
    if (word_at(heap.minor_words) != heap.cycle) continue;
    for (const ocs_young_sample& sample : used(heap.young, heap.counts.young))
      blocks.push_back({sample.time, sample.start, sample.word});
  }
  return blocks;
}

}  // namespace ocs

#include "daemon/live/sampled_blocks.h"

namespace ocs {

std::vector<SampledBlock> list_sampled_blocks(std::span<const ocs_heap> heaps,
                                              std::span<const ocs_old_samples> tracked_blocks,
                                              Pid pid, const ProcessReader& read) {
  const auto word_at = [&](Address address) {
    std::uint64_t word = 0;
    return read(address, std::as_writable_bytes(std::span(&word, 1))) ? word : 0;
  };
  const auto used = [](const auto& samples, std::size_t count) {
    return std::span(samples).first(std::min(count, std::size(samples)));
  };
  std::vector<SampledBlock> blocks;
  for (const ocs_old_samples& old : tracked_blocks) {
    // OCaml 5 counts a major cycle before its breakpoint, and OCaml 4 after it.
    if (old.pid != pid || (old.cycles_seen != 0 &&
                           word_at(old.cycles) + (old.dead_colour != 0 ? 1 : 0) > old.cycles_seen))
      continue;
    const std::uint64_t compactions = word_at(old.compactions);
    for (const ocs_old_sample& sample : used(old.samples, old.count)) {
      if (sample.compactions == compactions) blocks.push_back({sample.time, sample.block - 8});
    }
  }
  for (const ocs_heap& heap : heaps) {
    if (heap.pid != pid || word_at(heap.minor_words) != heap.cycle) continue;
    for (const ocs_young_sample& sample : used(heap.young, heap.counts.young))
      blocks.push_back({sample.time, sample.start, sample.word});
  }
  return blocks;
}

}  // namespace ocs

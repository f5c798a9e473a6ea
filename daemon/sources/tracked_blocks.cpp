#include "daemon/sources/tracked_blocks.h"

namespace ocs {

TrackedBlocks::TrackedBlocks(Host& host, std::uint32_t index, Pid pid,
                             const ProcessRuntime& runtime, Address state)
    : host_(host), index_(index), pid_(pid) {
  const CollectorVariables variables = locate_collector(runtime, state);
  const auto old = std::make_unique<ocs_old_samples>();
  old->pid = pid;
  old->phase = variables.phase;
  old->dead_colour = variables.dead_colour;
  old->cycles = variables.major_cycles;
  old->compactions = variables.compactions;
  host_.write_shared("tracked_blocks", offset(0),
                     bytes_of(*old).first(offsetof(ocs_old_samples, samples)));
  if (!host_.update("heap_indexes", bytes_of(ocs_heap_key{pid_, OCS_WHOLE_PROCESS}),
                    bytes_of(index_)))
    throw Error("too many threads are being watched");
}

TrackedBlocks::~TrackedBlocks() {
  host_.erase("heap_indexes", bytes_of(ocs_heap_key{pid_, OCS_WHOLE_PROCESS}));
  host_.write_shared("tracked_blocks", offset(offsetof(ocs_old_samples, pid)),
                     bytes_of(std::uint64_t{0}));
}

void TrackedBlocks::add_survivors(BlockLifetimes& lifetimes) const {
  const auto read = [&](std::size_t member) {
    return read_shared<std::uint64_t>(host_, "tracked_blocks", offset(member));
  };
  const std::uint64_t proven = read(offsetof(ocs_old_samples, proven));
  const Time proven_at = read(offsetof(ocs_old_samples, proven_at));
  std::vector<ocs_old_sample> samples(
      std::min<std::size_t>(read(offsetof(ocs_old_samples, count)), OCS_MAX_OLD_SAMPLES));
  host_.read_shared("tracked_blocks", offset(offsetof(ocs_old_samples, samples)),
                    std::as_writable_bytes(std::span(samples)));
  for (std::size_t i = 0; i < samples.size(); i++)
    lifetimes[{samples[i].time, pid_}] = {i < proven ? proven_at : 0, kForever};
}

}  // namespace ocs

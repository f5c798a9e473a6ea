// The BPF maps that hold the pool of unwind tables: an array of maps, with an inner map for each
// segment that is in use. Userspace maps the segments side by side in one range of addresses.
#pragma once

#include <array>
#include <future>

#include "bpf/abi/tables.h"
#include "daemon/linux/memory_map.h"
#include "daemon/process/pool.h"
#include "symbolizer/base/fd.h"

namespace ocs {

class PoolMaps final : public PoolMemory {
 public:
  PoolMaps();

  [[nodiscard]] bool add_segment(std::uint32_t number) override;
  void remove_segment(std::uint32_t number) override;

  // Returns the descriptor of the pool's outer BPF map.
  [[nodiscard]] int fd() const { return segments_.get(); }
  // Returns the pool's words, and then DeferredUnwinder::kReservedWords that only userspace has.
  [[nodiscard]] std::span<std::uint32_t> words() const;
  [[nodiscard]] std::uint64_t peak_bytes() const;

 private:
  [[nodiscard]] bool add_map(std::uint32_t number, Fd map);
  [[nodiscard]] bool map_at(std::uint32_t number, int protection, int flags, int fd) const;

  MemoryMap addresses_;
  Fd segments_;
  // Updating an array of maps waits for an RCU grace period, which is too long for the main thread.
  // So each update runs on its own thread, and only the same segment's next update waits for it.
  std::array<std::future<void>, OCS_MAX_SEGMENTS> changes_;
  std::size_t count_ = 0;
  std::size_t peak_count_ = 0;
};

}  // namespace ocs

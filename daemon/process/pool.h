// Allocates blocks of the pool, the memory from which the stack walker reads unwind tables. The
// walker takes no lock, so a block is written before it is published, and reused only after a
// delay.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "symbolizer/base/time.h"

namespace ocs {

// Provides the memory behind the pool's segments.
class PoolMemory {
 public:
  virtual ~PoolMemory() = default;

  // Backs a segment of the pool with memory, and returns whether that succeeded.
  [[nodiscard]] virtual bool add_segment(std::uint32_t number) = 0;
  virtual void remove_segment(std::uint32_t number) = 0;
};

class Pool {
 public:
  struct Extent {
    std::uint32_t start;
    std::uint32_t size;
    std::uint32_t user;
  };
  struct Release {
    Pool* pool;
    void operator()(const Extent* extent) const;
  };
  using Block = std::unique_ptr<const Extent, Release>;

  // The last fifth of the pool is reserved for the unwind tables and mappings of OCaml processes.
  enum class Priority { kOCaml, kOther };

  // A released block is reused only after this delay. A stack walk takes milliseconds at most, but
  // a hypervisor can stop a virtual CPU in the middle of one.
  static constexpr Time kReuseDelay = 2 * kSecond;

  // If `memory` is null, all of `words` must already be writable. With `is_shared`, each user but
  // root may fill only half of the pool, so that one user cannot leave the others without tables.
  explicit Pool(std::span<std::uint32_t> words, PoolMemory* memory = nullptr,
                bool is_shared = false);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  // Copies the bytes into the pool. Returns null if the pool or the user's quota has no room.
  [[nodiscard]] Block store(std::span<const std::byte> bytes, Priority priority = Priority::kOCaml,
                            std::uint32_t user = 0);
  // Frees the blocks that were released over kReuseDelay ago, and any segments that become empty. A
  // block's delay starts at the first reclaim() after its release.
  void reclaim(Time time);

  [[nodiscard]] std::size_t capacity_bytes() const { return words_.size_bytes(); }
  [[nodiscard]] std::size_t peak_bytes() const { return peak_ * sizeof(std::uint32_t); }

 private:
  [[nodiscard]] bool hold_segments(Extent extent);
  void release_segments(std::uint32_t first, std::uint32_t end);

  std::span<std::uint32_t> words_;
  PoolMemory* memory_;
  std::vector<std::uint32_t> blocks_in_segment_;
  std::map<std::uint32_t, std::uint32_t> free_;  // The size of each free range, by its start.
  std::deque<std::pair<Time, Extent>> released_;
  std::size_t quota_;
  std::map<std::uint32_t, std::size_t> used_by_user_;
  std::size_t used_ = 0;
  std::size_t peak_ = 0;
};

}  // namespace ocs

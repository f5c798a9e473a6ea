// The analysis of a large heap spends most of its time on cache misses, unless it overlaps them.
#pragma once

#include <array>
#include <utility>

namespace ocs::heap {

// A loop over an array prefetches for the item that is this far ahead.
constexpr std::size_t kLookAhead = 8;

inline void prefetch(const void* address) {
  __builtin_prefetch(address);
  // GCC takes a function that only prefetches to have no effect, and would remove the calls to it.
  asm volatile("");
}

// A short queue, in which items wait while their memory is prefetched.
template <typename Item>
class DelayLine {
 public:
  // Adds `item`. If the queue was full, replaces `item` by the oldest one, and returns true.
  bool exchange(Item& item) {
    std::swap(item, items_.at(added_++ % kLength));
    const bool was_full = added_ - taken_ > kLength;
    taken_ += was_full ? 1 : 0;
    return was_full;
  }

  bool pop(Item& item) {
    if (taken_ == added_) return false;
    item = items_.at(taken_++ % kLength);
    return true;
  }

 private:
  static constexpr std::size_t kLength = 16;
  std::array<Item, kLength> items_{};
  std::size_t added_ = 0;
  std::size_t taken_ = 0;
};

}  // namespace ocs::heap

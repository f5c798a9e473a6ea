// Counts the resident bytes of any range of a process's memory.
#pragma once

#include "heap/memory.h"

namespace ocs::heap {

class Residency {
 public:
  explicit Residency(const Memory& memory);

  [[nodiscard]] std::uint64_t bytes_in(AddressRange range) const {
    return range.start < range.end ? bytes_below(range.end) - bytes_below(range.start) : 0;
  }
  // Returns the runs of resident pages that overlap `range`.
  [[nodiscard]] std::span<const AddressRange> runs_in(AddressRange range) const;

 private:
  void add(AddressRange run);
  [[nodiscard]] std::uint64_t bytes_below(Address address) const;

  std::vector<AddressRange> runs_;
  std::vector<std::uint64_t> sums_ = {0};  // `sums_[i]` is the size of the first i runs.
};

}  // namespace ocs::heap

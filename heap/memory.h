// A copy of a process's writable memory. Nothing in it is trusted: it may be torn or corrupt.
#pragma once

#include <functional>

#include "heap/image.h"

namespace ocs::heap {

// A WordReader returns the word at an address of the process, or 0 if it cannot be read.
using WordReader = std::function<Word(Address)>;

// Returns the item whose range contains `address`, or null. `items` must be sorted and disjoint.
template <typename Item, typename Range = std::identity>
[[nodiscard]] const Item* find_containing(const std::vector<Item>& items, Address address,
                                          Range range = {}) {
  const auto found = std::ranges::upper_bound(
      items, address, {}, [&](const Item& item) { return std::invoke(range, item).end; });
  return found != items.end() && std::invoke(range, *found).contains(address) ? &*found : nullptr;
}

// Sorts the ranges, and joins those that touch or overlap.
inline void merge_ranges(std::vector<AddressRange>& ranges) {
  std::ranges::sort(ranges, {}, &AddressRange::start);
  std::vector<AddressRange> merged;
  for (const AddressRange& range : ranges) {
    if (merged.empty() || range.start > merged.back().end) merged.push_back(range);
    merged.back().end = std::max(merged.back().end, range.end);
  }
  ranges = std::move(merged);
}

struct Memory {
  struct Region {
    AddressRange range;
    std::size_t first;  // The index in `Memory::words` of the region's first word.
    bool anonymous;
  };

  std::span<Word> words;
  std::vector<Region> regions;        // The copied address ranges, in order.
  std::vector<MappedRange> mappings;  // All the process's mappings, copied or not, in order.
  std::vector<PageRun> used_pages{};
  std::vector<ThreadState> threads{};

  // Returns the copied words from `address` to the end of its region, or an empty span.
  [[nodiscard]] std::span<Word> from(Address address) const {
    const Region* region = find_containing(regions, address, &Region::range);
    if (region == nullptr || address % 8 != 0) return {};
    return words.subspan(region->first + (address - region->range.start) / 8,
                         (region->range.end - address) / 8);
  }

  [[nodiscard]] const MappedRange* mapping_of(Address address) const {
    return find_containing(mappings, address, &MappedRange::range);
  }

  [[nodiscard]] Word operator()(Address address) const {
    const std::span<Word> rest = from(address);
    return rest.empty() ? 0 : rest.front();
  }
};

}  // namespace ocs::heap

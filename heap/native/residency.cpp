#include "heap/native/residency.h"

namespace ocs::heap {

Residency::Residency(const Memory& memory) {
  constexpr std::size_t kPageWords = OCS_PAGE_SIZE / 8;
  for (const auto& [range, may_be_blank] : memory.used_pages) {
    if (!may_be_blank || memory.from(range.start).size_bytes() < range.size()) {
      add(range);
      continue;
    }
    for (Address page = range.start; page + OCS_PAGE_SIZE <= range.end; page += OCS_PAGE_SIZE) {
      if (std::ranges::any_of(memory.from(page).first(kPageWords),
                              [](Word word) { return word != 0; }))
        add({page, page + OCS_PAGE_SIZE});
    }
  }
}

void Residency::add(AddressRange run) {
  if (runs_.empty() || runs_.back().end != run.start) {
    runs_.push_back(run);
    sums_.push_back(sums_.back());
  }
  runs_.back().end = run.end;
  sums_.back() += run.size();
}

std::span<const AddressRange> Residency::runs_in(AddressRange range) const {
  const auto first = std::ranges::upper_bound(runs_, range.start, {}, &AddressRange::end);
  return {first, std::ranges::lower_bound(first, runs_.end(), range.end, {}, &AddressRange::start)};
}

std::uint64_t Residency::bytes_below(Address address) const {
  const auto run = std::ranges::upper_bound(runs_, address, {}, &AddressRange::end);
  const std::uint64_t before = sums_[static_cast<std::size_t>(run - runs_.begin())];
  return run != runs_.end() && run->contains(address) ? before + (address - run->start) : before;
}

}  // namespace ocs::heap

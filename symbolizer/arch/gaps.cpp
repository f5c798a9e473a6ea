#include "symbolizer/arch/gaps.h"

namespace ocs::arch {

bool is_runnable(const ElfFile& elf) {
  // A library's entry point is 0, or the start of its text with some linkers.
  return elf.entry() != 0 &&
         (elf.find_section(".interp") != nullptr || elf.find_section(".init") == nullptr ||
          elf.find_section(".dynamic") == nullptr);
}

void add_functions(std::vector<AddressRange> runs, Cfi& cfi) {
  for (AddressRange& run : runs) {
    const auto next = std::ranges::upper_bound(cfi.functions, run.start, {}, &AddressRange::end);
    if (next != cfi.functions.end()) run.end = std::min(run.end, std::max(next->start, run.start));
  }
  for (std::size_t i = 0; i + 1 < runs.size(); i++)
    runs[i].end = std::min(runs[i].end, runs[i + 1].start);
  std::erase_if(runs, [](const AddressRange& run) { return run.size() == 0; });
  const auto middle = cfi.functions.insert(cfi.functions.end(), runs.begin(), runs.end());
  std::ranges::inplace_merge(cfi.functions, middle, {}, &AddressRange::start);
}

}  // namespace ocs::arch

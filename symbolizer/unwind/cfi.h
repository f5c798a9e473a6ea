#pragma once

#include <vector>

#include "symbolizer/elf/elf_file.h"
#include "symbolizer/unwind/rows.h"

namespace ocs {

// What a file's .eh_frame says.
struct Cfi {
  std::vector<AddressRange> functions;  // Sorted and disjoint.
  Rows rows;                            // kNoRule where the walker could not follow it.
};

[[nodiscard]] Cfi read_cfi(const ElfFile& elf);

// The one of the sorted `functions` that holds `address`, or null.
[[nodiscard]] const AddressRange* find_function(std::span<const AddressRange> functions,
                                                Address address);

}  // namespace ocs

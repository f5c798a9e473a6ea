// Reads a file's call frame information (CFI) from its .eh_frame.
#pragma once

#include <vector>

#include "symbolizer/elf/elf_file.h"
#include "symbolizer/unwind/rows.h"

namespace ocs {

struct Cfi {
  std::vector<AddressRange> functions;  // `functions` are sorted and disjoint.
  Rows rows;  // A CFI row that no unwind rule can express becomes kNoRule.
};

[[nodiscard]] Cfi read_cfi(const ElfFile& elf);

// Returns the range among the sorted `functions` that holds `address`, or null.
[[nodiscard]] const AddressRange* find_function(std::span<const AddressRange> functions,
                                                Address address);

}  // namespace ocs

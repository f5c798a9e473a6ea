// Finds where functions start in code that has no CFI, and may have no symbols either.
#pragma once

#include <set>

#include "symbolizer/elf/image.h"
#include "symbolizer/elf/symbols.h"
#include "symbolizer/unwind/cfi.h"

namespace ocs::arch {

struct Entries {
  // `functions` are the addresses that are entered with a return address on top of the stack.
  std::set<Address> functions;
  // `blocks` are the first instructions after each jump, return or call and any padding. The
  // undiscovered functions and the targets of indirect jumps are among them.
  std::set<Address> blocks;
  // `pointed_to` are the `blocks` whose address some instruction loads.
  std::set<Address> pointed_to;
  // The functions that seem never to return, as another function or padding follows calls to them.
  std::set<Address> never_returning;
  // The unwind rules for `clone` and `rt_sigreturn`, which the frame analysis cannot derive.
  std::vector<Patch> system_calls;
};

[[nodiscard]] Entries find_entries(const ElfFile& elf, CodeImage& code, const DataImage& data,
                                   const Symbols& symbols, const Cfi& cfi);

}  // namespace ocs::arch

// Finds where functions start in code that has no CFI, and may have no symbols either.
#pragma once

#include <set>

#include "symbolizer/elf/image.h"
#include "symbolizer/elf/symbols.h"
#include "symbolizer/unwind/cfi.h"

namespace ocs::arch {

struct Entries {
  std::set<Address> functions;  // These are entered with a return address on top of the stack.
  // The first instruction after each jump, return or call, and after any padding. The rest of the
  // functions and the targets of indirect jumps are among these.
  std::set<Address> blocks;
  std::set<Address> pointed_to;  // The blocks whose address some instruction loads.
  // Functions that seem never to return, as other code or padding follows the calls to them.
  std::set<Address> never_returning;
  // The system calls that start a thread or end a signal handler, which no tracing can describe.
  std::vector<Patch> system_calls;
};

[[nodiscard]] Entries find_entries(const ElfFile& elf, CodeImage& code, const DataImage& data,
                                   const Symbols& symbols, const Cfi& cfi);

}  // namespace ocs::arch

// All that the symbolizer learns from machine code. The folder of each processor implements it.
#pragma once

#include <functional>
#include <vector>

#include "symbolizer/elf/image.h"
#include "symbolizer/elf/symbols.h"
#include "symbolizer/unwind/cfi.h"

namespace ocs::arch {

// The OCaml compiler's CFI is wrong in a few places. The two repairs derive the right rules from
// the code, so they need no symbols and do not depend on the version.
//
// This one is for compiled functions: out-of-line stubs, raises, and the epilogues of frame-pointer
// builds.
[[nodiscard]] std::vector<Patch> repair_functions(CodeImage& code, const Cfi& cfi);

// This one is for the runtime's assembly, which lies around `landmark`: raises, callbacks and stack
// switches.
[[nodiscard]] std::vector<Patch> repair_runtime(CodeImage& code, const Cfi& cfi, Address landmark,
                                                AddressRange compiled_code);

// Adds the rules that the code itself proves, with their functions, where there is no usable CFI:
// the entry point, PLT stubs, hand-written assembly such as GMP's, and nearly all of musl.
void fill_gaps(const ElfFile& elf, CodeImage& code, const DataImage& data, const Symbols& symbols,
               Cfi& cfi);

// Whether the function stores a header with this tag into a new block.
[[nodiscard]] bool allocates_tag(CodeImage& code, AddressRange function, std::int64_t tag);
// Where the code at `address` goes on: the target if it is a jump, and else the address itself.
[[nodiscard]] std::optional<Address> follow_jump(CodeImage& code, Address address);
// Returns the instruction by which the function always returns, perhaps after one tail call, or 0.
[[nodiscard]] Address find_only_return(CodeImage& code, const Symbols& symbols,
                                       AddressRange function);
// Whether a sample at `address` is in a spin loop.
[[nodiscard]] bool is_spinning(CodeImage& code, Address address);

// A store of a unit's top-level code into static data. Calls are known by their return addresses.
struct GlobalStore {
  Address field;
  Address origin = 0;            // This call returned or allocated the value, unless it is 0.
  std::uint32_t word = 0;        // The value is at this word of what the call allocated.
  std::vector<Address> calls{};  // These came since the store before.
};
enum class CallKind { kUndescribed, kPlain, kAllocation };
// `load` reads an address from the global offset table.
[[nodiscard]] std::vector<GlobalStore> find_global_stores(
    CodeImage& code, AddressRange function, const std::function<CallKind(Address)>& kind_of,
    const std::function<Address(Address)>& load);

}  // namespace ocs::arch

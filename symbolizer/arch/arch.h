// The interface to all analysis of machine code. Each processor's folder implements it.
#pragma once

#include <functional>
#include <vector>

#include "symbolizer/elf/image.h"
#include "symbolizer/elf/symbols.h"
#include "symbolizer/unwind/cfi.h"

namespace ocs::arch {

// Corrects the OCaml compiler's CFI for compiled functions: in out-of-line stubs, raises, and the
// epilogues of frame-pointer builds. Both repairs derive their unwind rules from the machine code,
// so they need no symbols and do not depend on the OCaml version.
[[nodiscard]] std::vector<Patch> repair_functions(CodeImage& code, const Cfi& cfi);

// Corrects the CFI of the OCaml runtime's assembly: in raises, callbacks and stack switches.
// `landmark` is an address in `caml_start_program`, around which that assembly lies.
[[nodiscard]] std::vector<Patch> repair_runtime(CodeImage& code, const Cfi& cfi, Address landmark,
                                                AddressRange compiled_code);

// Derives unwind rules and function bounds from the machine code wherever there is no usable CFI:
// the entry point, PLT stubs, hand-written assembly such as GMP's, and nearly all of musl.
void fill_gaps(const ElfFile& elf, CodeImage& code, const DataImage& data, const Symbols& symbols,
               Cfi& cfi);

// Whether the function's code stores an OCaml header with `tag` into a new block.
[[nodiscard]] bool allocates_tag(CodeImage& code, AddressRange function, std::int64_t tag);
// Returns the target if the instruction at `address` is a jump, and otherwise `address` itself.
[[nodiscard]] std::optional<Address> follow_jump(CodeImage& code, Address address);
// Returns the target of the call that returns to `return_address`, or 0 if the call is indirect.
[[nodiscard]] Address find_call_target(CodeImage& code, Address return_address);
// Returns whether `range` of the function is part of one basic block: nothing leaves or enters it.
[[nodiscard]] bool is_straight_line(CodeImage& code, AddressRange function, AddressRange range);
// Returns the address of the function's only return instruction, perhaps after one tail call, or 0.
[[nodiscard]] Address find_only_return(CodeImage& code, const Symbols& symbols,
                                       AddressRange function);
// Whether a sample at `address` is in a spin loop.
[[nodiscard]] bool is_spinning(CodeImage& code, Address address);

// Returns the fixed addresses that a function loads from or computes, and those that it calls or
// jumps to.
[[nodiscard]] std::vector<Address> find_references(CodeImage& code, AddressRange function);

// The addresses of two global variables: a pointer to an array of words, and an index into it.
struct GlobalArray {
  Address pointer;
  Address index;
};
// Returns the variables of the function's first store of the form `pointer[index] = value`.
[[nodiscard]] std::optional<GlobalArray> find_global_array(CodeImage& code, AddressRange function);

// A store into static data by an OCaml compilation unit's top-level code. Calls are identified by
// their return addresses.
struct GlobalStore {
  Address field;
  // `origin` is the call that returned or allocated the stored value, or 0 if unknown.
  Address origin = 0;
  std::uint32_t word = 0;  // The stored value points `word` words into what `origin` allocated.
  std::vector<Address> calls{};  // `calls` are the calls made since the previous store.
};
enum class CallKind { kUndescribed, kPlain, kAllocation };
// Lists a function's stores into static data. `load` reads an entry of the global offset table.
[[nodiscard]] std::vector<GlobalStore> find_global_stores(
    CodeImage& code, AddressRange function, const std::function<CallKind(Address)>& kind_of,
    const std::function<Address(Address)>& load);

}  // namespace ocs::arch

// Finds the source definition that a compiled OCaml function came from, by combining its symbol
// with its debug records. The symbol has the unit and the last name, but no submodule or enclosing
// function. A debug record has the whole scope of a call, but that may be the scope of code inside
// or around the function.
#pragma once

#include <functional>
#include <optional>

#include "symbolizer/elf/debug_info.h"
#include "symbolizer/ocaml/frame_table.h"
#include "symbolizer/ocaml/mangling.h"
#include "symbolizer/ocaml/scope.h"

namespace ocs {

// The outermost entry of a call's inlining chain. With -g, it describes the compiled function.
struct OuterEntry {
  ocaml::Scope scope;
  std::string_view file;
  Position position;
  bool allocation;
};

// What the symbol table, DWARF and the frame table say about one compiled function.
struct CompiledFunction {
  AddressRange code;
  std::optional<ocaml::SymbolParts> symbol;
  std::optional<SourceLine> start{};  // The function's first source line, from DWARF.
  std::vector<OuterEntry> entries{};
};

// The compiler options with which a compilation unit was built.
struct UnitOptions {
  // Without -g, a call in inlined code has no entry for the function that it was inlined into.
  bool debug = false;
  // flambda duplicates functions, including those of other compilation units.
  bool flambda = false;
};

struct Definition {
  enum class Kind : std::uint8_t { kNamed, kAnonymous, kTopLevel, kUnknown };

  Kind kind = Kind::kUnknown;
  std::string last_name{};  // The last part of a named function's path, as it is in the source.
  ocaml::Scope scope{};     // The scope of the function's own code, or empty if unknown.
  std::string file{};
  Position start{};
  // The positions of the function's first and last call or allocation in the source.
  Position first_call{};
  Position last_call{};

  [[nodiscard]] Position position() const { return start ? start : first_call; }
};

// `makes_closure` returns whether the function's code allocates a closure. The debug record of such
// an allocation has the closure's scope, and not the function's.
[[nodiscard]] Definition find_definition(const CompiledFunction& function, UnitOptions options,
                                         const std::function<bool()>& makes_closure);

// Returns "f" for "f_inner" and "f_dps", and otherwise "". The compiler gives such names to the
// body of a function with optional arguments, and to the destination-passing version of a
// tail-mod-cons function.
[[nodiscard]] std::string_view split_from(std::string_view name);

}  // namespace ocs

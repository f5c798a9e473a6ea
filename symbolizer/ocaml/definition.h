// Finds the function of the source that a compiled OCaml function came from. There are two partial
// accounts. A symbol has the unit and the last name, but no submodule or enclosing function. A
// debug record has the whole scope of a call, which may be that of code inside or around the
// function.
#pragma once

#include <functional>
#include <optional>

#include "symbolizer/elf/debug_info.h"
#include "symbolizer/ocaml/frame_table.h"
#include "symbolizer/ocaml/mangling.h"
#include "symbolizer/ocaml/scope.h"

namespace ocs {

// The outermost entry of a debug record. With -g, that is the code of the compiled function itself.
struct OuterEntry {
  ocaml::Scope scope;
  std::string_view file;
  Position position;
  bool allocation;
};

// All that is known about one compiled function.
struct CompiledFunction {
  AddressRange code;
  std::optional<ocaml::SymbolParts> symbol;
  std::optional<SourceLine> start{};  // From DWARF.
  std::vector<OuterEntry> entries{};
};

// How its unit was compiled.
struct UnitOptions {
  // Without -g, a call in inlined code has no entry for the function that it was inlined into.
  bool debug = false;
  // flambda copies functions, also from other units.
  bool flambda = false;
};

struct Definition {
  enum class Kind : std::uint8_t { kNamed, kAnonymous, kTopLevel, kUnknown };

  Kind kind = Kind::kUnknown;
  std::string last_name{};  // Of a named function, as it is written.
  ocaml::Scope scope{};     // Of its own code. Empty if no record gives it.
  std::string file{};
  Position start{};
  Position first_call{};  // Allocations count as calls here.
  Position last_call{};

  [[nodiscard]] Position position() const { return start ? start : first_call; }
};

// `makes_closure` says whether the code allocates a closure. The record of that allocation has the
// closure's scope, and not the function's.
[[nodiscard]] Definition find_definition(const CompiledFunction& function, UnitOptions options,
                                         const std::function<bool()>& makes_closure);

// "f" for "f_inner" and for "f_dps", and otherwise empty. The compiler gives such names to the body
// of a function with optional arguments, and to the twin of a tail-mod-cons function.
[[nodiscard]] std::string_view split_from(std::string_view name);

}  // namespace ocs

// Names all the functions of one OCaml module together, so that no two get the same name whichever
// of them are sampled. docs/profiles.md has the rules.
#pragma once

#include "symbolizer/ocaml/module_names.h"

namespace ocs {

// The questions about a function that only its machine code answers.
struct CodeReaders {
  std::function<bool(AddressRange)> makes_closure;
  // Returns the entries of the functions that a function calls or makes closures of, among others.
  std::function<std::vector<Address>(AddressRange)> functions_used_by;
};

// `compiled` must be sorted by address, which is also source order. `inlined` has the debug entries
// of this module's functions wherever they are inlined, in any module.
[[nodiscard]] ModuleNames name_module(std::string module,
                                      std::span<const CompiledFunction> compiled,
                                      UnitOptions options,
                                      std::span<const ocaml::DebugEntry> inlined,
                                      const CodeReaders& code);

}  // namespace ocs

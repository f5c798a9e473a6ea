// Says which OCaml module each function of a file belongs to, and where each module's code is
// inlined. Building the index reads every symbol and frame descriptor, so the cache keeps it.
#pragma once

#include "symbolizer/binary/binary.h"
#include "symbolizer/ocaml/mangling.h"

namespace ocs {

class ModuleIndex {
 public:
  // Modules are numbered in the order of their last parts: "List" for "Stdlib.List". A scope in
  // OCaml's debug info omits the enclosing `-pack` modules, so only that part finds its module.
  using Module = std::uint32_t;

  ModuleIndex() = default;
  ModuleIndex(const Binary& binary, const Symbols& symbols);

  [[nodiscard]] bool flambda() const { return flambda_; }
  [[nodiscard]] const std::string& name_of(Module module) const { return names_.at(module); }
  [[nodiscard]] std::optional<Module> module_at(Address function_start) const;
  // Returns the modules whose last part is that of `name`.
  [[nodiscard]] std::vector<Module> namesakes_of(std::string_view name) const;
  // Returns the code of a module's functions, sorted by address.
  [[nodiscard]] std::vector<AddressRange> functions_of(Module module) const;
  // Returns the distinct debug entries of the inlined code of a module and its namesakes.
  [[nodiscard]] std::vector<ocaml::DebugEntry> inlined_from(Module module,
                                                            const Binary& binary) const;

  friend void transfer(auto& wire, ModuleIndex& m) {
    wire(m.flambda_, m.names_, m.functions_, m.by_module_, m.inlined_);
  }

 private:
  struct Function {
    Address start;
    std::uint32_t size;
    Module module;
  };
  // Entry number `depth` of the debug record at `debug_offset` is code of `first_namesake`, or of a
  // later module with the same last part.
  struct Inlined {
    Module first_namesake;
    std::uint32_t debug_offset;
    std::uint32_t depth;
  };

  void index_functions(const Binary& binary, const Symbols& symbols);
  void index_inlined_entries(const Binary& binary);

  bool flambda_ = false;
  std::vector<std::string> names_;
  SharedArray<Function> functions_;       // `functions_` is sorted by address.
  SharedArray<std::uint32_t> by_module_;  // `by_module_` has indexes into `functions_`.
  SharedArray<Inlined> inlined_;          // `inlined_` is sorted by module.
};

// Returns the compilation units that have a frame table's label among `symbols`.
[[nodiscard]] ocaml::Units units_of(const Symbols& symbols);

}  // namespace ocs

// Names the OCaml functions of one file, and the functions inlined into them. A module's names are
// computed lazily, when one of its functions is first asked for.
#pragma once

#include "symbolizer/binary/binary.h"
#include "symbolizer/model/location.h"
#include "symbolizer/ocaml/module_names.h"

namespace ocs {

class OcamlNames {
 public:
  // The look-ups that need the ELF file itself or its debug file, and not just the `Binary`.
  struct Readers {
    std::function<std::optional<SourceLine>(Address)> start_of;
    CodeReaders code;
  };

  // `symbols` are the binary's own or its debug file's. Both `binary` and `symbols` must outlive
  // the `OcamlNames`.
  OcamlNames(const Binary& binary, const Symbols& symbols, Readers readers);

  [[nodiscard]] bool is_ocaml(const Symbol& symbol) const;

  // Returns a frame for the function `symbol`, and then one for each function inlined at `site`,
  // which may have no debug info. The first frame's name is empty if it is unknown.
  [[nodiscard]] std::vector<SourceFrame> frames_at(const Symbol& symbol,
                                                   const ocaml::Descriptor& site);

  // Returns the frame of a function at its first line.
  [[nodiscard]] SourceFrame definition_of(const Symbol& symbol);
  // Returns the frame of a function that awaits a promise, at the function's first line.
  [[nodiscard]] SourceFrame awaiter_at(const Symbol& symbol);

 private:
  struct Module {
    std::vector<Symbol> functions;
    std::optional<ModuleNames> names;
  };

  [[nodiscard]] std::string module_of_function(const Symbol& symbol) const;
  [[nodiscard]] std::vector<ocaml::DebugEntry> entries_of(const ocaml::Descriptor& site) const;
  void index_functions();
  void index_inlined_entries();
  const ModuleNames& names_of(const std::string& name, Module& module);
  // Returns the name of the function with that scope and position, and its start if that is known.
  std::pair<std::string, Position> name_of(const ocaml::Scope& scope, std::string_view file,
                                           Position position);

  const Binary& binary_;
  const Symbols& symbols_;
  Readers readers_;
  ocaml::Units units_;
  bool flambda_ = false;
  std::map<std::string, Module> modules_;
  // `by_last_part_` and `inlined_` are keyed by the last part of a module's name, as a scope in
  // OCaml's debug info omits the enclosing `-pack` modules.
  std::multimap<std::string, std::string> by_last_part_;
  std::map<std::string, std::vector<ocaml::DebugEntry>> inlined_;
};

}  // namespace ocs

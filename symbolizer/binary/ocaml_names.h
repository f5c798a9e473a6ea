// Names the OCaml functions of one file, and the functions inlined into them. A module is named
// when one of its functions is first asked for.
#pragma once

#include "symbolizer/binary/binary.h"
#include "symbolizer/model/location.h"
#include "symbolizer/ocaml/module_names.h"

namespace ocs {

class OcamlNames {
 public:
  // What needs the file itself, or its debug file.
  struct Readers {
    std::function<std::optional<SourceLine>(Address)> start_of;
    std::function<bool(AddressRange)> makes_closure;
  };

  // `symbols` are the binary's own or those of its debug file. Both must outlive this.
  OcamlNames(const Binary& binary, const Symbols& symbols, Readers readers);

  [[nodiscard]] bool is_ocaml(const Symbol& symbol) const;

  // The function, and then those inlined into it at `site`, which may have no debug record. The
  // first has no name if nothing gives one.
  [[nodiscard]] std::vector<SourceFrame> frames_at(const Symbol& symbol,
                                                   const ocaml::Descriptor& site);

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
  // With the function's start, if that is known.
  std::pair<std::string, Position> name_of(const ocaml::Scope& scope, std::string_view file,
                                           Position position);

  const Binary& binary_;
  const Symbols& symbols_;
  Readers readers_;
  ocaml::Units units_;
  bool flambda_ = false;
  std::map<std::string, Module> modules_;
  // Both are keyed by the last part of a module's name, as a scope lacks the packs before it.
  std::multimap<std::string, std::string> by_last_part_;
  std::map<std::string, std::vector<ocaml::DebugEntry>> inlined_;
};

}  // namespace ocs

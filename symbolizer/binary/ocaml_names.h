// Names the OCaml functions of one file, and the functions inlined into them. A module's names are
// computed when one of its functions is first asked for, and the cache keeps them.
#pragma once

#include "symbolizer/base/cache_entry.h"
#include "symbolizer/binary/module_index.h"
#include "symbolizer/model/location.h"
#include "symbolizer/ocaml/name_module.h"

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
  OcamlNames(const Binary& binary, const Symbols& symbols, Readers readers, CacheEntry cache);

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
  [[nodiscard]] std::vector<ocaml::DebugEntry> entries_of(const ocaml::Descriptor& site) const;
  [[nodiscard]] ModuleNames compute_names(ModuleIndex::Module module);
  const ModuleNames& names_of(ModuleIndex::Module module);
  // Returns the name of the function with that scope and position, and its start if that is known.
  std::pair<std::string, Position> name_of(const ocaml::Scope& scope, std::string_view file,
                                           Position position);

  const Binary& binary_;
  const Symbols& symbols_;
  Readers readers_;
  CacheEntry cache_;
  ModuleIndex index_;
  std::optional<ocaml::Units> units_;
  std::map<ModuleIndex::Module, ModuleNames> modules_;
};

}  // namespace ocs

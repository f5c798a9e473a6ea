// Finds which release of OCaml compiled a file.
#pragma once

#include <string>

#include "symbolizer/elf/image.h"
#include "symbolizer/elf/symbols.h"
#include "symbolizer/ocaml/releases.h"

namespace ocs::ocaml {

// Returns the value of Sys.ocaml_version, such as "5.3.0". For a file without Sys, returns "5.3" or
// the like from a plugin's header or the runtime's symbols, or "" if neither shows a release.
[[nodiscard]] std::string find_version(const Symbols& symbols, const DataImage& data);

// OxCaml has the version numbers of OCaml, but other frame tables and another runtime.
[[nodiscard]] bool is_oxcaml(std::string_view version);

// Returns the entry of kReleases for an OCaml version, or null for OxCaml or an unknown release.
[[nodiscard]] const Release* release_of(std::string_view version);

}  // namespace ocs::ocaml

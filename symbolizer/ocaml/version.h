// Finds which release of OCaml compiled a file.
#pragma once

#include <string>

#include "symbolizer/elf/image.h"
#include "symbolizer/elf/symbols.h"
#include "symbolizer/ocaml/releases.h"

namespace ocs::ocaml {

// The value of Sys.ocaml_version, such as "5.3.0". For a file without Sys it is "5.3", from a
// plugin's header or the runtime's symbols. It is empty if none of these proves a release.
[[nodiscard]] std::string find_version(const Symbols& symbols, const DataImage& data);

// OxCaml has the version numbers of OCaml, but other frame tables and another runtime.
[[nodiscard]] bool is_oxcaml(std::string_view version);

// Null for a version that is not in the table.
[[nodiscard]] const Release* release_of(std::string_view version);

}  // namespace ocs::ocaml

// Names OCaml functions from two partial sources. A symbol has the unit and the last name, but no
// submodule or enclosing function. A debug record has the whole path, but may belong to inlined
// code.
#pragma once

#include <optional>
#include <vector>

#include "symbolizer/binary.h"
#include "symbolizer/elf/debug_info.h"
#include "symbolizer/names/location.h"
#include "symbolizer/ocaml/mangling.h"

namespace ocs {

struct OcamlFunction {
  std::string name;
  std::string file;
  std::string_view definition{};  // Its path in its debug records, if it has any.
};

// `start` is the function's first line, where DWARF gives one. The name is empty if nothing gives
// one.
[[nodiscard]] OcamlFunction name_ocaml_function(const Binary& binary, AddressRange range,
                                                const std::optional<ocaml::SymbolParts>& symbol,
                                                const std::optional<SourceLine>& start);

// The function, then what is inlined into it at the call that `descriptor` describes.
[[nodiscard]] std::vector<SourceFrame> frames_at_call(const Binary& binary,
                                                      const OcamlFunction& function,
                                                      const ocaml::Descriptor& descriptor);

}  // namespace ocs

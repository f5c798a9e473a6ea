// Symbolises the addresses of one file: finds their functions, inlined calls and lines.
#pragma once

#include <functional>
#include <string>

#include "symbolizer/base/fd.h"
#include "symbolizer/binary/binary.h"
#include "symbolizer/model/location.h"

namespace ocs {

// A `Namer` symbolises the address of any byte of an instruction. For an allocation sample, `word`
// is the written word's index in the combined allocation, and selects that block's source line.
using Namer = std::function<Location(Address, std::optional<std::uint32_t> word)>;

// `file_name` stands in for missing symbols. Lines come from the first of `debug_files` that
// matches the binary, or else from the descriptor `own_file`, unless that is -1. `binary` and
// `own_file` must outlive the result.
[[nodiscard]] Namer make_namer(const Binary& binary, std::string file_name, int own_file,
                               std::vector<Fd> debug_files, bool wants_lines = true);

}  // namespace ocs

// Turns the addresses of one file into functions, inlined calls and lines.
#pragma once

#include <functional>
#include <string>

#include "symbolizer/base/fd.h"
#include "symbolizer/binary/binary.h"
#include "symbolizer/model/location.h"

namespace ocs {

// Takes the address of any byte of an instruction. If that has just written a word of a new block,
// it also takes the word's index in what was allocated together, and gives the block's own line.
using Namer = std::function<Location(Address, std::optional<std::uint32_t> word)>;

// `file_name` stands in for missing symbols. Lines come from the first of the debug files that is
// the binary's, or else from its own file, if that is given. The binary and its descriptor must
// outlive the result.
[[nodiscard]] Namer make_namer(const Binary& binary, std::string file_name, int own_file,
                               std::vector<Fd> debug_files, bool wants_lines = true);

}  // namespace ocs

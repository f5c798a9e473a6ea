// Symbolises the addresses of one file: finds their functions, inlined calls and lines.
#pragma once

#include <functional>
#include <string>

#include "bpf/abi/records.h"
#include "symbolizer/base/cache_entry.h"
#include "symbolizer/binary/binary.h"
#include "symbolizer/model/location.h"

namespace ocs {

// A `Namer` symbolises the address of any byte of an instruction. `detail` is as in ocs_sample. For
// an allocation it selects a block of a combined allocation, and so that block's source line.
using Namer = std::function<Location(Address, std::uint32_t detail)>;

// `file_name` stands in for missing symbols. Lines come from the first of `debug_files` that
// matches the binary, or else from the descriptor `own_file`, unless that is -1. `binary` and
// `own_file` must outlive the result. `cache` must be the entry of all these files.
[[nodiscard]] Namer make_namer(const Binary& binary, std::string file_name, int own_file,
                               std::vector<Fd> debug_files, bool wants_lines = true,
                               const CacheEntry& cache = {});

}  // namespace ocs

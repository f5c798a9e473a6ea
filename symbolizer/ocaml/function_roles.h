// Finds the functions of a file that run Lwt's callbacks or poll for an event loop. They are known
// by the debug records in the frame tables, which stripping leaves in place.
#pragma once

#include "bpf/abi/tables.h"
#include "symbolizer/elf/symbols.h"
#include "symbolizer/ocaml/frame_table.h"

namespace ocs::ocaml {

struct FunctionRole {
  AddressRange code;
  ocs_function_role role;
  // A callback runs the program's function inside an exception handler, so its frame is then larger
  // than `frame_size`. Meanwhile it keeps its closure at `closure_slot`, as in ocs_rule.
  std::uint16_t frame_size = 0;
  std::uint16_t closure_slot = 0;
};

// Returns whether a file's debug records name Lwt's functions.
[[nodiscard]] bool uses_lwt(const DataImage& data);

// Returns the roles in address order, or none for a file without Lwt and without an event loop.
[[nodiscard]] std::vector<FunctionRole> find_function_roles(
    const DataImage& data, const FrameTables& tables, const Symbols& symbols,
    std::span<const AddressRange> functions);

// Returns the end of a callback's call of the program's function, or its start if it has no such
// call.
[[nodiscard]] Address find_guarded_call(const FrameTables& tables, AddressRange callback);

// Returns the debug entry of the program's function that flambda has inlined into a callback.
[[nodiscard]] std::optional<DebugEntry> find_inlined_awaiter(const DataImage& data,
                                                             const FrameTables& tables,
                                                             AddressRange callback);

}  // namespace ocs::ocaml

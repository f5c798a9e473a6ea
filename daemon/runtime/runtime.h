// Reads a running program's OCaml runtime.
#pragma once

#include "daemon/model/heap_state.h"
#include "daemon/process/address_space.h"
#include "symbolizer/ocaml/releases.h"

namespace ocs {

struct Runtime {
  const ocaml::StateLayout* layout;
  ocaml::RuntimeSymbols symbols;  // These are addresses in the process.
};

[[nodiscard]] bool read_memory(Pid thread, std::uint64_t address, std::span<std::byte> buffer);

// Returns nothing for a process that has no OCaml code, or whose files are still being read. Throws
// if it has a runtime whose allocation cannot be sampled.
[[nodiscard]] std::optional<Runtime> find_runtime(const Layout& layout);

// Fills in where the collector of the heap with this Caml_state keeps the state of its cycle.
void locate_cycle(const Runtime& runtime, std::uint64_t state, ocs_old_samples& old);

// Returns nothing unless `address` is that of a Caml_state.
[[nodiscard]] std::optional<HeapState> read_heap_state(Pid thread, const Runtime& runtime,
                                                       std::uint64_t address);

}  // namespace ocs

// Reads a running program's OCaml runtime.
#pragma once

#include "daemon/capture/address_space.h"
#include "symbolizer/ocaml/releases.h"

namespace ocs {

struct Runtime {
  const ocaml::StateLayout* layout;
  ocaml::RuntimeSymbols symbols;  // Where they are in the process.
};

// Empty for a process that has no OCaml code, or whose files are still being read. Throws if it has
// a runtime whose allocation cannot be sampled.
[[nodiscard]] std::optional<Runtime> find_runtime(const Layout& layout);

// The runtime's own counts, for one minor heap.
struct HeapState {
  std::uint64_t young_start = 0;
  std::uint64_t young_end = 0;
  std::uint64_t young_pointer = 0;  // As of its last call into C. OCaml code has gone on since.
  std::uint64_t pass = 0;
  // In words.
  std::uint64_t minor_before_pass = 0;
  std::uint64_t promoted = 0;
  std::uint64_t major = 0;  // With the promoted ones.
  std::uint64_t heap = 0;
  // Of the whole process.
  std::uint64_t minor_collections = 0;
  std::uint64_t major_collections = 0;

  [[nodiscard]] std::uint64_t minor() const {
    return minor_before_pass + (young_end - young_pointer) / 8;
  }
};

// Empty unless `address` is that of a Caml_state.
[[nodiscard]] std::optional<HeapState> read_heap_state(Pid thread, const Runtime& runtime,
                                                       std::uint64_t address);

}  // namespace ocs

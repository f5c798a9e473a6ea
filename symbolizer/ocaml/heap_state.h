// Reads the allocation counters of a running OCaml program from its Caml_state.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>

#include "bpf/abi/heaps.h"
#include "symbolizer/ocaml/releases.h"
#include "symbolizer/ocaml/runtime.h"

namespace ocs {

// The state of one minor heap, and what its domain has allocated.
struct HeapState {
  std::uint64_t young_start = 0;
  std::uint64_t young_end = 0;
  // The runtime saves young_ptr only when OCaml calls into C, so `young_pointer` may be stale.
  std::uint64_t young_pointer = 0;
  // `cycle` identifies the minor cycle, which is the time between two minor collections.
  std::uint64_t cycle = 0;
  // The allocation counts and the major heap's size are in words.
  std::uint64_t minor_before_cycle = 0;
  std::uint64_t promoted = 0;
  std::uint64_t major = 0;  // Promoted words count as major words too.
  std::uint64_t heap = 0;
  // The counts of collections are for the whole process, and not for one domain.
  std::uint64_t minor_collections = 0;
  std::uint64_t major_collections = 0;

  [[nodiscard]] std::uint64_t minor() const {
    return minor_before_cycle + (young_end - young_pointer) / 8;
  }
};

// The OCaml runtime of one process.
struct ProcessRuntime {
  const ocaml::Release* release;
  ocaml::RuntimeSymbols symbols;  // The symbols are relocated to their addresses in the process.
};

// The addresses of the runtime's variables that the BPF programs read for one minor heap. An
// address is 0 where the release has no such variable.
struct CollectorVariables {
  Address young_pointer;
  Address minor_words;
  Address phase;
  Address dead_colour;
  Address major_cycles;
  Address compactions;
  ocs_unmarshalling unmarshalling;
};

// Returns where the GC's variables are for the minor heap whose Caml_state is at `state`.
[[nodiscard]] CollectorVariables locate_collector(const ProcessRuntime& runtime, Address state);

// A ProcessReader fills a buffer from the process's memory, or returns false.
using ProcessReader = std::function<bool(Address, std::span<std::byte>)>;

// Reads `kCount` words of the process's memory, or returns zeroes if they cannot be read.
template <std::size_t kCount>
std::array<std::uint64_t, kCount> read_words(const ProcessReader& read, Address address) {
  std::array<std::uint64_t, kCount> words{};
  if (address == 0 || !read(address, std::as_writable_bytes(std::span(words)))) return {};
  return words;
}

// Reads the Caml_state at `address`. Returns nothing if the memory there does not look like one.
[[nodiscard]] std::optional<HeapState> read_heap_state(const ProcessReader& read,
                                                       const ProcessRuntime& runtime,
                                                       Address address);
// Returns the collector's setting of that name, or 0 if it cannot be read.
[[nodiscard]] std::uint64_t read_space_overhead(const ProcessReader& read,
                                                const ProcessRuntime& runtime);

}  // namespace ocs

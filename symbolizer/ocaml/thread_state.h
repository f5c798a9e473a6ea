// Finds the domain of a thread of a running OCaml program, and who holds its runtime lock.
#pragma once

#include "symbolizer/ocaml/heap_state.h"

namespace ocs {

// OCaml 4 counts as having one domain, with no `id` and no `record`.
struct ThreadDomain {
  std::optional<std::uint32_t> id{};
  AddressRange record{};  // The runtime's private record of the domain, with its locks.
  // The runtime lock records no holder. But Caml_state points into the C stack of the thread that
  // holds it, or that held it last.
  Address holder_stack = 0;
};

// `thread_locals` is the address of the thread's first thread-local variables. Returns nothing for
// a thread that belongs to no domain.
[[nodiscard]] std::optional<ThreadDomain> read_thread_domain(const ProcessReader& read,
                                                             const ProcessRuntime& runtime,
                                                             Address thread_locals);

// Returns the Domain.id of a thread of OCaml 5, if these are the values of its registers in OCaml
// code.
[[nodiscard]] std::optional<std::uint32_t> read_domain_id(const ProcessReader& read,
                                                          const ProcessRuntime& runtime,
                                                          Address state, Address young_pointer);

}  // namespace ocs

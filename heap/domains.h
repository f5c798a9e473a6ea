// Finds the domains and threads of an OCaml runtime. A running process can be read for them too, as
// the result then only guides which threads are held.
#pragma once

#include "heap/program.h"

namespace ocs::heap {

// OCaml 4 counts as having one domain.
struct Domain {
  Address state;
  std::vector<Address> threads{};  // The list is empty unless the program uses the Thread module.
};

// What tells the threads that run OCaml code from a process's other threads.
struct OcamlThreads {
  std::vector<AddressRange> c_stacks;  // The mappings that hold their C stacks, in order.
  // The C stack of the thread that holds each domain's runtime lock, or held it last. Any other
  // thread must take that lock, and so change the domain's state, before it can change the heap.
  std::vector<AddressRange> lock_holders;
  std::vector<Address> states;  // While a thread runs OCaml code, a register has one of these.

  // Returns whether one of several domains has no known stack, as while it starts or ends. Any
  // thread may then be that domain's.
  [[nodiscard]] bool has_unknown_thread() const {
    return states.size() > 1 && lock_holders.size() < states.size();
  }
  [[nodiscard]] bool includes(const ocs_registers& thread) const {
    return find_containing(c_stacks, thread.general[OCS_SP]) != nullptr ||
           std::ranges::count(states, thread.general[OCS_DOMAIN_STATE]) != 0;
  }
};

// Throws if the runtime is not running.
[[nodiscard]] std::vector<Domain> find_domains(const Program& program, const WordReader& read,
                                               const std::vector<MappedRange>& mappings);

// Returns whether a thread has saved its stack, as it does on giving up the runtime lock.
[[nodiscard]] bool has_saved_stack(const Program& program, const WordReader& read, Address thread);

[[nodiscard]] OcamlThreads find_ocaml_threads(const Program& program,
                                              std::span<const Domain> domains,
                                              const WordReader& read,
                                              const std::vector<MappedRange>& mappings);

}  // namespace ocs::heap

// Finds the OCaml runtime's domains, threads and heaps in a copy of a process's memory.
#pragma once

#include "heap/program.h"

namespace ocs::heap {

struct Runtime {
  struct Domain {
    Address state;
    std::vector<Address> threads{};  // The list is empty unless the program uses the Thread module.
  };

  std::vector<Domain> domains;  // OCaml 4 counts as having one domain.
  // `spaces` has the ranges that may hold heap blocks, including the minor heaps. OCaml 5 has no
  // naked pointers, so there it is all anonymous memory. `spaces` and `minor_heaps` are sorted.
  std::vector<AddressRange> spaces;
  std::vector<AddressRange> minor_heaps;
  std::uint64_t major_bytes = 0;
  std::vector<Address> ephemerons;
};

// Throws if the memory copy has no running OCaml runtime. `read` reads the live process, for heap
// chunks that are newer than the copy.
[[nodiscard]] Runtime find_runtime(const Program& program, const Memory& memory,
                                   const WordReader& read);

// Returns a number that each minor collection changes before OCaml code resumes.
[[nodiscard]] Word read_minor_cycle(const Program& program, const Runtime& runtime,
                                    const WordReader& read);

}  // namespace ocs::heap

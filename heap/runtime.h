// Finds the runtime's own structures in a copy of memory: its domains, threads and heaps.
#pragma once

#include "heap/program.h"

namespace ocs::heap {

struct Runtime {
  struct Domain {
    Address state;
    std::vector<Address> threads{};  // It is empty unless the program uses the Thread module.
  };

  std::vector<Domain> domains;  // OCaml 4 has one.
  // These two are sorted. OCaml 5 has no pointers to C's memory, so for it `spaces` is all that is
  // anonymous. It includes the minor heaps.
  std::vector<AddressRange> spaces;
  std::vector<AddressRange> minor_heaps;
  std::uint64_t major_bytes = 0;
  std::vector<Address> ephemerons;
};

// Throws if there is no runtime. `read` asks the process itself for what is newer than the copy.
[[nodiscard]] Runtime find_runtime(const Program& program, const Memory& memory,
                                   const WordReader& read);

// Returns a number that changes with each minor collection, before the program goes on.
[[nodiscard]] Word read_pass(const Program& program, const Runtime& runtime,
                             const WordReader& read);

}  // namespace ocs::heap

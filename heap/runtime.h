// Finds the OCaml runtime's heaps in a copy of a process's memory.
#pragma once

#include "heap/domains.h"

namespace ocs::heap {

// All the lists of ranges are sorted and disjoint.
struct Runtime {
  std::vector<Domain> domains;
  // `spaces` has the ranges that may hold heap blocks. OCaml 5 has no naked pointers, so there it
  // is all anonymous memory.
  std::vector<AddressRange> spaces;
  std::vector<AddressRange> minor_heaps;
  // `chunks` has the parts of the major heap that come from malloc: OCaml 4's chunks, or OCaml 5's
  // large blocks. Blocks fill them from end to end.
  std::vector<AddressRange> chunks;
  std::vector<AddressRange> pools;  // OCaml 5's pools of small blocks, including the free ones.
  std::vector<Address> ephemerons;

  [[nodiscard]] bool in_heap(Address address) const {
    return find_containing(minor_heaps, address) != nullptr ||
           find_containing(chunks, address) != nullptr ||
           find_containing(pools, address) != nullptr;
  }
};

// Throws if the memory copy has no running OCaml runtime.
[[nodiscard]] Runtime find_runtime(const Program& program, const Memory& memory);

}  // namespace ocs::heap

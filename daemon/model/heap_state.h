// What an OCaml runtime has counted of one minor heap.
#pragma once

#include <cstdint>

namespace ocs {

struct HeapState {
  std::uint64_t young_start = 0;
  std::uint64_t young_end = 0;
  // The runtime saved it at its last call into C, so it may be old.
  std::uint64_t young_pointer = 0;
  // A pass is the time between two minor collections. This number changes with each.
  std::uint64_t pass = 0;
  // These four are in words.
  std::uint64_t minor_before_pass = 0;
  std::uint64_t promoted = 0;
  std::uint64_t major = 0;  // It includes the promoted words.
  std::uint64_t heap = 0;
  // These two are of the whole process.
  std::uint64_t minor_collections = 0;
  std::uint64_t major_collections = 0;

  [[nodiscard]] std::uint64_t minor() const {
    return minor_before_pass + (young_end - young_pointer) / 8;
  }
};

}  // namespace ocs

// Where the runtime keeps what sampling allocation needs.
#pragma once

#include <array>
#include <string_view>

#include "symbolizer/base/bytes.h"

namespace ocs::ocaml {

// Each is 0 if the file does not define it.
struct RuntimeSymbols {
  Address allocate_major = 0;     // caml_alloc_shr
  Address after_collection = 0;   // caml_final_empty_young
  Address allocated_words = 0;    // caml_allocated_words, in OCaml 4
  Address minor_collections = 0;  // caml_minor_collections_count, from 5.1
  Address major_collections = 0;  // caml_major_cycles_completed, from 5.0
};

// Fields of Caml_state, in words.
struct StateLayout {
  std::string_view version;
  std::size_t young_pointer;
  std::size_t young_start;  // The end is next.
  std::size_t minor_heap_words;
  // The counts of promoted and of major words are next. In OCaml 4 all three are doubles, and after
  // them come the minor collections, the major ones and the heap's words. 5.0 has the first of
  // those.
  std::size_t minor_words;
  // OCaml 5 only.
  std::size_t allocated_words = 0;
  std::size_t shared_heap = 0;

  [[nodiscard]] constexpr bool has_domains() const { return shared_heap != 0; }
};

inline constexpr std::array<StateLayout, 8> kStateLayouts = {{{"4.11.", 0, 6, 10, 36},
                                                              {"4.12.", 0, 6, 10, 37},
                                                              {"4.13.", 1, 6, 10, 37},
                                                              {"4.14.", 1, 6, 10, 37},
                                                              {"5.0.", 1, 2, 33, 47, 15, 34},
                                                              {"5.1.", 1, 2, 33, 47, 16, 34},
                                                              {"5.2.", 1, 2, 33, 47, 16, 34},
                                                              {"5.3.", 1, 2, 34, 48, 16, 35}}};
constexpr std::size_t kStateWords = 52;

// Fields of OCaml 5's struct caml_heap_state: the domain that owns it, then its words in pools, and
// five further on those in large blocks.
constexpr std::size_t kHeapOwner = 131;

}  // namespace ocs::ocaml

// Where the runtime keeps what sampling needs.
#pragma once

#include "symbolizer/base/bytes.h"

namespace ocs::ocaml {

// Each is 0 if the file does not define it.
struct RuntimeSymbols {
  Address allocate_major = 0;     // caml_alloc_shr
  Address after_collection = 0;   // caml_final_empty_young
  Address allocated_words = 0;    // caml_allocated_words, in OCaml 4
  Address minor_collections = 0;  // caml_minor_collections_count, from 5.1
  Address major_collections = 0;  // caml_major_cycles_completed, from 5.0
  // caml_gc_phase, but only where no static symbols tell marking from sweeping.
  Address gc_phase = 0;
  AddressRange compiled_code{};  // From the first to the last call in OCaml code.
};

}  // namespace ocs::ocaml

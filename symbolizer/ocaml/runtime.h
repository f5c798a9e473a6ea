// The addresses of the OCaml runtime's functions and variables that sampling needs.
#pragma once

#include "symbolizer/base/bytes.h"

namespace ocs::ocaml {

// The runtime's symbols in one file. An address is 0 if the file does not define the symbol.
struct RuntimeSymbols {
  Address allocate_major = 0;     // caml_alloc_shr
  Address after_collection = 0;   // caml_final_empty_young
  Address allocated_words = 0;    // caml_allocated_words, in OCaml 4
  Address minor_collections = 0;  // caml_minor_collections_count, from 5.1
  Address major_collections = 0;  // caml_major_cycles_completed, from 5.0
  Address after_marking = 0;      // caml_cycle_heap, or in OCaml 4 caml_final_update_clean_phase
  Address compactions = 0;        // caml_compactions_count, from 5.2
  Address colours = 0;            // caml_global_heap_state, from 5.0
  Address phase = 0;              // caml_gc_phase
  Address space_overhead = 0;     // caml_percent_free
  Address state = 0;              // Caml_state, which is a global variable only in OCaml 4
  Address major_return = 0;       // The return instruction of caml_alloc_shr, if it has just one.
  // OCaml 4's static variables intern_obj_table and obj_counter, which are found from its code.
  Address unmarshalled_table = 0;
  Address unmarshalled_count = 0;
  // A stripped runtime has no static symbols to tell marking from sweeping, so with
  // `samples_phase`, samples also read caml_gc_phase.
  bool samples_phase = false;
  AddressRange compiled_code{};  // The range from the first to the last call in OCaml code.
};

}  // namespace ocs::ocaml

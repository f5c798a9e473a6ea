// What the functions of the runtime are for, by their names in any release.
#pragma once

#include "symbolizer/model/roles.h"

namespace ocs::ocaml {

// For a function that was not compiled from OCaml.
[[nodiscard]] Role role_of(std::string_view symbol, bool in_ocaml_file);

// What a function of the runtime does, as far as its name tells.
[[nodiscard]] Activity activity_of(std::string_view symbol);

// For a value of caml_gc_phase. OCaml 5 also sweeps in phase 0, but in a function that it exports.
[[nodiscard]] constexpr Activity activity_in_phase(std::uint32_t phase) {
  return phase == 0 ? Activity::kMarking : phase == 2 ? Activity::kSweeping : Activity::kOther;
}

// Whether the function only passes a call on, as caml_apply2 and caml_c_call do.
[[nodiscard]] bool is_glue(std::string_view symbol);
// Whether a thread that blocks on a futex under this function waits to run OCaml code again.
[[nodiscard]] bool takes_runtime_lock(std::string_view symbol);
// Whether the function is one of the distribution's, which only waits on behalf of its caller.
[[nodiscard]] bool is_library_call(std::string_view function);
// Whether the function is where Lwt, Async or Eio waits when it has nothing to do.
[[nodiscard]] bool is_event_loop(std::string_view function);

}  // namespace ocs::ocaml

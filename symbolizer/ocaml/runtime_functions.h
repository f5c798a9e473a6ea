// Classifies the functions of the OCaml runtime by name, for every release.
#pragma once

#include "symbolizer/model/roles.h"

namespace ocs::ocaml {

// Returns the role of a function that was not compiled from OCaml source, such as the GC's or C's.
[[nodiscard]] Role role_of(std::string_view symbol, bool in_ocaml_file);

// Returns the GC activity, such as marking or sweeping, that a runtime function's name implies.
[[nodiscard]] Activity activity_of(std::string_view symbol);

// Returns the GC activity for a value of caml_gc_phase. OCaml 5 also sweeps in phase 0, but does so
// in an exported function, which its name identifies.
[[nodiscard]] constexpr Activity activity_in_phase(std::uint32_t phase) {
  return phase == 0 ? Activity::kMarking : phase == 2 ? Activity::kSweeping : Activity::kOther;
}

// Returns whether a function is glue that only forwards a call, like caml_apply2 and caml_c_call.
[[nodiscard]] bool is_glue(std::string_view symbol);
// Returns whether a function is the glue through which a closure or a method gets its arguments.
[[nodiscard]] bool applies_closure(std::string_view symbol);
// Returns whether a closure with this function as its code is a partial application.
[[nodiscard]] bool is_partial_application(std::string_view symbol);
// Returns whether a function is the finaliser with which Gc.create_alarm runs an alarm.
[[nodiscard]] bool runs_alarm(std::string_view function);
// Returns whether a thread that blocks on a futex under this function waits for the runtime lock.
[[nodiscard]] bool takes_runtime_lock(std::string_view symbol);
// Returns whether a mutex that is locked under this function is a channel's.
[[nodiscard]] bool locks_channel(std::string_view symbol);
// Returns whether the collector copies or compacts blocks under this exported function.
[[nodiscard]] bool moves_blocks(std::string_view symbol);

// Whether a function of the runtime reads a marshalled value.
[[nodiscard]] bool unmarshals(std::string_view symbol);

}  // namespace ocs::ocaml

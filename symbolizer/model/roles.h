// Assigns each frame its category, such as OCaml or major GC, and its GC activity.
#pragma once

#include <cstdint>

#include "symbolizer/model/category.h"

namespace ocs {

// The kind of code that a function is in itself. A frame's Category also depends on its callers.
enum class Role : std::uint8_t {
  kLabel,
  kOCaml,
  kMinorGc,
  kMajorGc,
  kRuntime,
  kBridge,  // The runtime's transitions between OCaml and C, such as caml_c_call.
  kHelper,  // Other C code in a file that holds OCaml code: the runtime's, or the program's own.
  kC,
  kKernel,
  kAwaiter,  // An OCaml function that is on no stack, but awaits the promise of one that is.
};

// What a frame is doing, given its callers. Whatever the GC calls counts as GC, until OCaml code
// such as a finaliser runs.
struct CallContext {
  Role role = Role::kLabel;
  Activity activity = Activity::kOther;

  [[nodiscard]] CallContext enter(Role callee, Activity named, Activity observed) const;
  [[nodiscard]] Category category() const;
};

}  // namespace ocs

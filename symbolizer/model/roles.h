// Sorts frames into the categories and activities that colour a profile.
#pragma once

#include <cstdint>

#include "symbolizer/model/category.h"

namespace ocs {

// What a function is in itself. Its category also depends on its callers.
enum class Role : std::uint8_t {
  kLabel,
  kOCaml,
  kMinorGc,
  kMajorGc,
  kRuntime,
  kBridge,  // The runtime's passages between OCaml and C.
  kHelper,  // Other C in a file that holds OCaml code: the runtime's, or the program's own.
  kC,
  kKernel,
};

// What a frame is doing, given its callers: whatever the collector calls is collection, until a
// finaliser runs.
struct CallContext {
  Role role = Role::kLabel;
  Activity activity = Activity::kOther;

  [[nodiscard]] CallContext enter(Role callee, Activity named, Activity observed) const;
  [[nodiscard]] Category category() const;
};

}  // namespace ocs

// Queries and drops the capabilities of the calling thread, which its later threads inherit.
#pragma once

#include <sys/capability.h>

#include <algorithm>
#include <memory>
#include <span>

#include "symbolizer/base/error.h"

namespace ocs {

using Capabilities = std::unique_ptr<std::remove_pointer_t<cap_t>, decltype(&cap_free)>;

[[nodiscard]] inline bool has_capability(cap_value_t capability) {
  const Capabilities own(cap_get_proc(), cap_free);
  cap_flag_value_t value = CAP_CLEAR;
  cap_get_flag(own.get(), capability, CAP_EFFECTIVE, &value);
  return value == CAP_SET;
}

// Drops every capability of the calling thread that is not in `kept`.
inline void keep_only_capabilities(std::span<const cap_value_t> kept) {
  const Capabilities own(cap_get_proc(), cap_free);
  for (cap_value_t capability = 0; capability < cap_max_bits(); capability++) {
    if (std::ranges::count(kept, capability) != 0) continue;
    for (const cap_flag_t set : {CAP_EFFECTIVE, CAP_PERMITTED, CAP_INHERITABLE})
      cap_set_flag(own.get(), set, 1, &capability, CAP_CLEAR);
  }
  if (cap_set_proc(own.get()) != 0) throw system_error("cannot drop capabilities");
}

inline void drop_all_capabilities() {
  if (cap_set_proc(Capabilities(cap_init(), cap_free).get()) != 0)
    throw system_error("cannot drop capabilities");
}

}  // namespace ocs

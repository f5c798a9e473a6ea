// Asks for and drops the capabilities of the calling thread, and of those that it starts later.
#pragma once

#include <sys/capability.h>

#include <array>
#include <memory>

#include "symbolizer/base/error.h"

namespace ocs {

using Capabilities = std::unique_ptr<std::remove_pointer_t<cap_t>, decltype(&cap_free)>;

[[nodiscard]] inline bool has_capability(cap_value_t capability) {
  const Capabilities own(cap_get_proc(), cap_free);
  cap_flag_value_t value = CAP_CLEAR;
  cap_get_flag(own.get(), capability, CAP_EFFECTIVE, &value);
  return value == CAP_SET;
}

// Drops the capabilities that only loading programs and opening perf events need.
inline void drop_loading_capabilities() {
  const Capabilities own(cap_get_proc(), cap_free);
  constexpr std::array kDropped = {CAP_SYS_ADMIN, CAP_PERFMON};
  for (const cap_flag_t set : {CAP_EFFECTIVE, CAP_PERMITTED, CAP_INHERITABLE})
    cap_set_flag(own.get(), set, kDropped.size(), kDropped.data(), CAP_CLEAR);
  if (cap_set_proc(own.get()) != 0) throw system_error("cannot drop capabilities");
}

inline void drop_all_capabilities() {
  if (cap_set_proc(Capabilities(cap_init(), cap_free).get()) != 0)
    throw system_error("cannot drop capabilities");
}

}  // namespace ocs

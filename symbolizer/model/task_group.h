// A task is a chain of pending Lwt promises, or a suspended fiber of OCaml 5.
#pragma once

#include "symbolizer/model/location.h"

namespace ocs {

// The tasks that have the same frames, and wait for the same kind of event.
struct TaskGroup {
  std::string kind;  // The kind is "promise" or "fiber".
  std::uint64_t count = 0;
  std::vector<SourceFrame> frames{};  // The outermost frame is first.
  // Any one of these ends the wait, such as "a timer". The list is empty if that is unknown.
  std::vector<std::string> waits_for{};
};

}  // namespace ocs

// A gap is a span of the history that lacks samples. A gap in a batch lasts to the batch's end.
#pragma once

#include <optional>
#include <string>

#include "symbolizer/base/time.h"

namespace ocs {

struct Gap {
  Time from;
  std::string reason;
  std::optional<std::uint32_t> owner{};  // A gap with no owner is shown to every user.
};

}  // namespace ocs

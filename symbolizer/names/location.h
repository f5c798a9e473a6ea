#pragma once

#include <string>
#include <vector>

#include "symbolizer/base/bytes.h"
#include "symbolizer/names/roles.h"

namespace ocs {

struct SourceFrame {
  std::string function;
  std::string file{};      // Empty if unknown. So is a line or column of 0.
  std::uint32_t line = 0;  // Being run.
  std::uint32_t column = 0;
};

// All that is known about one code address.
struct Location {
  std::vector<SourceFrame> frames;  // The function, then those inlined into it.
  Role role = Role::kLabel;
  Activity observed = Activity::kOther;  // What the code or the runtime's state showed.
  // Relative to the file's first segment. The range is empty for what is in no file.
  AddressRange function{};
  Address address = 0;
};

[[nodiscard]] inline Location label(std::string text, Role role = Role::kLabel) {
  return {.frames = {{std::move(text)}}, .role = role};
}

}  // namespace ocs

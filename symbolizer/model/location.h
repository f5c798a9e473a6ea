// All that is known about one code address.
#pragma once

#include <string>
#include <vector>

#include "symbolizer/base/bytes.h"
#include "symbolizer/base/text.h"
#include "symbolizer/model/roles.h"

namespace ocs {

struct SourceFrame {
  std::string function;
  std::string file{};  // It is empty if unknown, and an unknown line or column is 0.
  std::uint32_t line = 0;
  std::uint32_t column = 0;
};

struct Location {
  std::vector<SourceFrame> frames;  // The function is first, then those inlined into it.
  Role role = Role::kLabel;
  Activity named = Activity::kOther;     // The function's name shows this activity.
  Activity observed = Activity::kOther;  // The code or the runtime's state showed this one.
  // These count from the file's first segment. The range is empty for code that is in no file.
  AddressRange function{};
  Address address = 0;
};

// Whether the name is of the form libc.so.6+0x27249, which a function with no symbol gets.
[[nodiscard]] inline bool is_named_by_address(std::string_view function, std::string_view path) {
  return function.starts_with(std::string(base_name(path)) + "+0x");
}

[[nodiscard]] inline Location label(std::string text, Role role = Role::kLabel) {
  return {.frames = {{std::move(text)}}, .role = role};
}

}  // namespace ocs

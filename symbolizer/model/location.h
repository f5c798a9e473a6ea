// The result of symbolizing one code address.
#pragma once

#include <string>
#include <vector>

#include "symbolizer/base/bytes.h"
#include "symbolizer/base/text.h"
#include "symbolizer/model/roles.h"

namespace ocs {

struct SourceFrame {
  std::string function;
  std::string file{};  // An unknown file is empty, and an unknown line or column is 0.
  std::uint32_t line = 0;
  std::uint32_t column = 0;
};

struct Location {
  // The containing function comes first, then those inlined into it.
  std::vector<SourceFrame> frames;
  Role role = Role::kLabel;
  Activity named = Activity::kOther;     // The GC activity that the function's name implies.
  Activity observed = Activity::kOther;  // The GC activity that the code or runtime state showed.
  // `function` and `address` are relative to the file's first segment. The range is empty for code
  // that is in no file.
  AddressRange function{};
  Address address = 0;
  // The instruction was sampled as an allocation, but does not initialise a new block.
  bool is_mutation = false;
};

// Returns whether a name has the form libc.so.6+0x27249, which a function with no symbol gets.
[[nodiscard]] inline bool is_named_by_address(std::string_view function, std::string_view path) {
  return function.starts_with(std::string(base_name(path)) + "+0x");
}

[[nodiscard]] inline Location label(std::string text, Role role = Role::kLabel) {
  return {.frames = {{std::move(text)}}, .role = role};
}

}  // namespace ocs

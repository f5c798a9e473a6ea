// The result of symbolizing one code address.
#pragma once

#include <string>
#include <vector>

#include "symbolizer/base/bytes.h"
#include "symbolizer/base/text.h"
#include "symbolizer/model/roles.h"
#include "symbolizer/model/source_frame.h"

namespace ocs {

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
  // A call in OCaml code is of a closure, or of `callee`, which is at the line of its definition.
  // Its name is empty for a call of C code, or of a function that has no name.
  bool calls_closure = false;
  SourceFrame callee{};
};

// Returns whether a name has the form libc.so.6+0x27249, which a function with no symbol gets.
[[nodiscard]] inline bool is_named_by_address(std::string_view function, std::string_view path) {
  return function.starts_with(std::string(base_name(path)) + "+0x");
}

[[nodiscard]] inline Location label(std::string text, Role role = Role::kLabel) {
  return {.frames = {{std::move(text)}}, .role = role};
}

}  // namespace ocs

// A line and column in a source file.
#pragma once

#include <compare>
#include <cstdint>
#include <string_view>

namespace ocs {

// The file name that OCaml's compiler records for code that has no source.
constexpr std::string_view kNoFile = "_none_";

// `line` and `column` count from 1, and are 0 if unknown.
struct Position {
  std::uint32_t line = 0;
  std::uint32_t column = 0;

  auto operator<=>(const Position&) const = default;
  explicit operator bool() const { return line != 0; }
};

}  // namespace ocs

// A function, with a position in its source.
#pragma once

#include <cstdint>
#include <string>

namespace ocs {

struct SourceFrame {
  std::string function;
  std::string file{};  // An unknown file is empty, and an unknown line or column is 0.
  std::uint32_t line = 0;
  std::uint32_t column = 0;
};

}  // namespace ocs

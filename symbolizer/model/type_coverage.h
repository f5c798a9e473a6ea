// How much of a heap snapshot has a type, and which files would give more of it one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ocs {

// The bytes that might have a type if a unit's .cmt file were there.
struct MissingTypes {
  std::string module{};
  std::string binary{};  // The binary is the program or plugin that has the unit's code.
  // `path` is the .cmt file that `refusal` is about, or else the unit's .cmi file, or empty.
  std::string path{};
  std::string refusal{};
  bool is_later = false;  // The refused file is newer than the program.
  std::uint64_t bytes = 0;
};

struct TypeCoverage {
  std::uint64_t typed_bytes = 0;
  std::uint64_t mismatched_blocks = 0;
  std::vector<MissingTypes> missing{};  // `missing` has the most bytes first.
};

}  // namespace ocs

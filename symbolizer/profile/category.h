#pragma once

#include <array>
#include <cstdint>

namespace ocs {

enum class Category : std::uint8_t { kOther, kOCaml, kMinorGc, kMajorGc, kRuntime, kC, kKernel };

inline constexpr std::array kCategoryNames = {"Other",   "OCaml", "Minor GC", "Major GC",
                                              "Runtime", "C",     "Kernel"};

[[nodiscard]] constexpr const char* name_of(Category category) {
  return kCategoryNames.at(static_cast<std::size_t>(category));
}

}  // namespace ocs

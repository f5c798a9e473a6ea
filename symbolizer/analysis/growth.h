// Finds the chains of retainers under which a heap has grown, down to the field that leaks.
#pragma once

#include "symbolizer/model/profile.h"

namespace ocs {

struct Growth {
  std::string name;
  std::uint32_t depth;
  // Each pair is for the old snapshot and the new one. Only a container has elements.
  std::array<std::uint64_t, 2> total;
  std::array<std::uint64_t, 2> elements;
};

// Returns the frames that have a large share of all growth, in preorder, with the largest first.
[[nodiscard]] std::vector<Growth> find_growth(const Profile& old, const Profile& current,
                                              Measure measure);

}  // namespace ocs

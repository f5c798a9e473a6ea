// Finds the structures that have passed from one root to another between two heap snapshots, as the
// state of an event loop does while a handler runs.
#pragma once

#include "symbolizer/model/profile.h"

namespace ocs {

struct Move {
  std::string from;
  std::string to;
  std::uint64_t amount;
};

// Puts each such structure of `old` under the root that has it in `current`, and returns the moves,
// largest first. A snapshot has no addresses, so a structure is known by its shape: it has all but
// vanished from one place, and the same kinds of block in like amounts have appeared in another.
[[nodiscard]] std::vector<Move> follow_moves(Profile& old, const Profile& current, Measure measure);

}  // namespace ocs

// Finds where tail calls have taken callers off the stacks, so that a report can say so.
#pragma once

#include "symbolizer/analysis/own_code.h"
#include "symbolizer/analysis/weights.h"

namespace ocs {

// A MissingCaller is a part of a row's weight that came through a function that is on no stack.
struct MissingCaller {
  std::string row;
  std::uint64_t weight = 0;
  // `function` is the one that the code calls there, and has no name if the code does not show it.
  SourceFrame function{};
  // With `caller`, the weight is under an indirect call in that function. `callee` is next on the
  // stack, and is either what was called, or what that tail-called.
  std::string caller{};
  // Without `caller`, `callee` is the function that has most of the weight, if one has.
  std::string callee{};

  [[nodiscard]] bool is_certain() const { return caller.empty(); }
};

// Finds the program's functions that are, or may be, missing between each stack's innermost frame
// of its own and the other code below that. The certain ones come first, by descending weight.
[[nodiscard]] std::vector<MissingCaller> find_missing_own_callers(const Profile& profile,
                                                                  const OwnCode& own,
                                                                  const Grouping& grouping,
                                                                  const StackWeights& weights);

// Finds the functions that are missing just above the frames that `grouping` has a group for. Their
// weights are totals.
[[nodiscard]] std::vector<MissingCaller> find_missing_callers(const Profile& profile,
                                                              const Grouping& grouping,
                                                              const StackWeights& weights);

}  // namespace ocs

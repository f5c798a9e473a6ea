// Finds where tail calls have taken callers off the stacks, so that a report can say so.
#pragma once

#include "symbolizer/analysis/own_code.h"
#include "symbolizer/analysis/weights.h"

namespace ocs {

// A MissingCaller is a part of a row's weight that came through a function that is on no stack.
struct MissingCaller {
  std::string row;
  std::uint64_t weight = 0;
  // `function` is the one that the code calls there. Its name is empty if the code does not show
  // it.
  SourceFrame function{};
  // With `callee`, the weight is under a call of a closure in `caller`, and `callee` is the next
  // function on the stack. It is either that closure, or what the closure tail-called.
  std::string caller{};
  std::string callee{};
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

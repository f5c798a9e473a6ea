#include "symbolizer/analysis/tail_calls.h"

#include <map>

#include "symbolizer/analysis/rows.h"

namespace ocs {
namespace {

// What lies below a stack's innermost frame of the program's own.
struct Below {
  TailCallerId own_tail_caller = kNone<TailCallerId>;
  // The first call of a closure, and the function that follows it on the stack.
  FunctionId caller = kNone<FunctionId>;
  FunctionId callee = kNone<FunctionId>;

  auto operator<=>(const Below&) const = default;
};

std::vector<MissingCaller> surest_first(std::vector<MissingCaller> callers) {
  std::ranges::stable_sort(callers, std::greater{}, [](const MissingCaller& each) {
    return std::pair(each.callee.empty(), each.weight);
  });
  return callers;
}

}  // namespace

std::vector<MissingCaller> find_missing_own_callers(const Profile& profile, const OwnCode& own,
                                                    const Grouping& grouping,
                                                    const StackWeights& weights) {
  const auto belows = fold_stacks(profile, Below{}, [&](Below below, FrameId id) {
    const Frame& frame = profile.frames[id];
    if (own.has(frame)) {
      below = {};
    } else if (frame.tail_caller != kNone<TailCallerId> &&
               own.has(profile.tail_callers[frame.tail_caller].function)) {
      below = {frame.tail_caller};
    } else if (below.caller != kNone<FunctionId> && below.callee == kNone<FunctionId> &&
               !module_of(profile.functions[frame.function].name).empty()) {
      below.callee = frame.function;
    }
    if (frame.calls_closure && below.callee == kNone<FunctionId>) below.caller = frame.function;
    return below;
  });
  std::map<std::pair<GroupId, Below>, std::uint64_t> sums;
  for (const auto& [stack, weight] : weights) {
    const GroupId row = grouping.attributions[stack].innermost;
    const Below below = belows[stack];
    if (row == kNone<GroupId> || weight.sum == 0) continue;
    if (below.own_tail_caller != kNone<TailCallerId>)
      sums[{row, {below.own_tail_caller}}] += weight.sum;
    // An anonymous function can only be called as a closure, so it is most likely that closure.
    if (below.callee != kNone<FunctionId> &&
        profile.functions[below.callee].name.find(".(fun") == std::string::npos)
      sums[{row, below}] += weight.sum;
  }
  std::vector<MissingCaller> callers;
  for (const auto& [key, weight] : sums) {
    const auto& [row, below] = key;
    MissingCaller& missing = callers.emplace_back(MissingCaller{grouping.names[row], weight});
    if (below.own_tail_caller != kNone<TailCallerId>)
      missing.function = profile.tail_callers[below.own_tail_caller];
    if (below.callee == kNone<FunctionId>) continue;
    missing.caller = profile.functions[below.caller].name;
    missing.callee = profile.functions[below.callee].name;
  }
  return surest_first(std::move(callers));
}

// Each pair of a row and a tail caller is a group, so that a recursive stack counts once.
std::vector<MissingCaller> find_missing_callers(const Profile& profile, const Grouping& grouping,
                                                const StackWeights& weights) {
  Grouping pairs{{}, {profile.stacks.size(), kNone<GroupId>}};
  std::map<std::pair<GroupId, TailCallerId>, GroupId> groups;
  std::vector<MissingCaller> callers;
  for (const StackId stack : profile.stacks.ids()) {
    const GroupId row = grouping.last_frames[stack];
    const TailCallerId caller = profile.frames[profile.stacks[stack].key].tail_caller;
    if (row == kNone<GroupId> || caller == kNone<TailCallerId>) continue;
    const auto [entry, added] = groups.try_emplace({row, caller});
    if (added) {
      entry->second = pairs.names.add(std::to_string(callers.size()));
      callers.push_back({grouping.names[row], 0, profile.tail_callers[caller]});
    }
    pairs.last_frames[stack] = entry->second;
  }
  for (const auto& [stack, weight] : weights) pairs.attributions.add(stack, {kNone<GroupId>});
  for (const ReportRow& row : sum_groups(profile, pairs, weights))
    callers[std::stoul(row.name)].weight = row.total.sum;
  std::erase_if(callers, [](const MissingCaller& each) { return each.weight == 0; });
  return surest_first(std::move(callers));
}

}  // namespace ocs

#include "symbolizer/analysis/tail_calls.h"

#include <map>

#include "symbolizer/analysis/rows.h"

namespace ocs {
namespace {

// What lies below a stack's innermost frame of the program's own.
struct Below {
  TailCallerId tail_caller = kNone<TailCallerId>;  // The tail caller is the program's own too.
  FunctionId after_tail_call = kNone<FunctionId>;
  // `open_call` has made an indirect call that has yet to reach an OCaml function.
  FunctionId open_call = kNone<FunctionId>;
  FunctionId caller = kNone<FunctionId>;
  FunctionId callee = kNone<FunctionId>;
};

// The program's closures go to the first library that it calls, and to the standard library's
// iterators. Other indirect calls are a library's own business.
Below descend(const Profile& profile, const OwnCode& own, Below below, const Frame& frame) {
  const std::string& name = profile.functions[frame.function].name;
  if (own.has(frame)) {
    below = {};
  } else if (frame.tail_caller != kNone<TailCallerId> &&
             own.has(profile.tail_callers[frame.tail_caller].function)) {
    below = {frame.tail_caller, frame.function};
  } else if (below.open_call != kNone<FunctionId> && !module_of(name).empty()) {
    const FunctionId caller = std::exchange(below.open_call, kNone<FunctionId>);
    // An anonymous function can only be called as a closure, so it is most likely that closure.
    if (name.find(".(fun") == std::string::npos)
      std::tie(below.caller, below.callee) = std::pair(caller, frame.function);
  }
  if (frame.calls_closure && (below.callee == kNone<FunctionId> || name.starts_with("Stdlib.")))
    below.open_call = frame.function;
  return below;
}

std::vector<MissingCaller> surest_first(std::vector<MissingCaller> callers) {
  std::ranges::stable_sort(callers, std::greater{}, [](const MissingCaller& each) {
    return std::pair(each.is_certain(), each.weight);
  });
  return callers;
}

}  // namespace

std::vector<MissingCaller> find_missing_own_callers(const Profile& profile, const OwnCode& own,
                                                    const Grouping& grouping,
                                                    const StackWeights& weights) {
  const auto belows = fold_stacks(profile, Below{}, [&](const Below& below, FrameId id) {
    return descend(profile, own, below, profile.frames[id]);
  });
  std::map<std::pair<GroupId, TailCallerId>, std::map<FunctionId, std::uint64_t>> certain;
  std::map<std::tuple<GroupId, TailCallerId, FunctionId, FunctionId>, std::uint64_t> possible;
  for (const auto& [stack, weight] : weights) {
    const GroupId row = grouping.attributions[stack].innermost;
    const Below& below = belows[stack];
    if (row == kNone<GroupId> || weight.sum == 0) continue;
    if (below.tail_caller != kNone<TailCallerId>)
      certain[{row, below.tail_caller}][below.after_tail_call] += weight.sum;
    if (below.callee != kNone<FunctionId>)
      possible[{row, below.tail_caller, below.caller, below.callee}] += weight.sum;
  }
  std::vector<MissingCaller> callers;
  for (const auto& [key, callees] : certain) {
    MissingCaller& missing = callers.emplace_back(
        MissingCaller{grouping.names[key.first], 0, profile.tail_callers[key.second]});
    for (const auto& [callee, weight] : callees) missing.weight += weight;
    for (const auto& [callee, weight] : callees) {
      if (2 * weight > missing.weight) missing.callee = profile.functions[callee].name;
    }
  }
  for (const auto& [key, weight] : possible) {
    const auto& [row, tail_caller, caller, callee] = key;
    callers.push_back(
        {grouping.names[row], weight,
         tail_caller == kNone<TailCallerId> ? SourceFrame() : profile.tail_callers[tail_caller],
         profile.functions[caller].name, profile.functions[callee].name});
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

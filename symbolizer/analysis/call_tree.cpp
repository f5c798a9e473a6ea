#include "symbolizer/analysis/call_tree.h"

#include "symbolizer/model/depth_first.h"
#include "symbolizer/model/recursion.h"
#include "symbolizer/ocaml/runtime_functions.h"

namespace ocs {

Table<CallId, std::uint64_t> CallTree::add(const Profile& profile, Measure measure) {
  const StackWeights weights = weigh(profile, measure);
  std::vector<bool> has_weight(profile.stacks.size());
  for (const auto& [stack, weight] : weights) has_weight[index_of(stack)] = weight.sum != 0;
  has_weight = with_ancestors(profile.stacks, std::move(has_weight));
  Table<FunctionId, GroupId> names;
  std::vector<bool> is_merged;
  for (const Function& function : profile.functions) {
    names.add(names_.add(function.name));
    is_merged.push_back((!detail_.glue && ocaml::is_glue(function.name)) ||
                        (!detail_.recursion && function.name == kFoldMarker));
  }

  // `repeated` is the latest frame that was left out as recursion, below the call `call`.
  struct Step {
    CallId call = kNone<CallId>;
    const Frame* repeated = nullptr;
    GroupId opened = kNone<GroupId>;
  };
  const auto call_of = [&](const Step& step) {
    if (step.repeated == nullptr || calls_[step.call].key == names[step.repeated->function])
      return step.call;
    return add_call(step.call, names[step.repeated->function], step.repeated->category);
  };
  std::vector<Step> path(1);
  std::vector<bool> is_open(names_.size());
  std::vector<std::pair<CallId, std::uint64_t>> leaves;
  const auto enter = [&](StackId stack) {
    if (!has_weight[index_of(stack)]) return;
    const Frame& frame = profile.frames[profile.stacks[stack].key];
    const GroupId name = names[frame.function];
    Step step{path.back().call, path.back().repeated};
    const bool is_shown = step.call == kNone<CallId> || !is_merged[index_of(frame.function)];
    if (is_shown && is_open[index_of(name)]) {
      step.repeated = &frame;
      has_collapsed_ = true;
    } else if (is_shown) {
      step = {add_call(call_of(step), name, frame.category), nullptr, name};
      is_open[index_of(name)] = !detail_.recursion;
    }
    if (const std::uint64_t weight = weights.value_or(stack, {}).sum; weight != 0)
      leaves.emplace_back(call_of(step), weight);
    path.push_back(step);
  };
  depth_first(profile.stacks, enter, [&](StackId stack) {
    if (!has_weight[index_of(stack)]) return;
    if (path.back().opened != kNone<GroupId>) is_open[index_of(path.back().opened)] = false;
    path.pop_back();
  });
  Table<CallId, std::uint64_t> self(categories_.size(), 0);
  for (const auto& [call, weight] : leaves) self[call] += weight;
  return self;
}

CallId CallTree::add_call(CallId caller, GroupId name, Category category) {
  const CallId call = calls_.intern(caller, name);
  if (index_of(call) == categories_.size()) categories_.add(category);
  return call;
}

std::vector<CallId> CallTree::in_name_order() const {
  std::vector<CallId> order;
  for (const CallId call : categories_.ids()) order.push_back(call);
  sort_by_name(order);
  return order;
}

void CallTree::sort_by_name(std::vector<CallId>& calls) const {
  std::ranges::sort(calls, {},
                    [&](CallId call) -> const std::string& { return names_[calls_[call].key]; });
}

// The common prefix of the stacks needs only 95% of the weight. The stacks of the dynamic loader
// and of process exit have other roots, so often no frame is in all of them.
std::vector<CallId> CallTree::shared_start(const Table<CallId, double>& totals) const {
  constexpr double kNearlyAll = 0.95;
  double whole = 0;
  for (const CallId call : totals.ids())
    whole += calls_[call].parent == kNone<CallId> ? totals[call] : 0;
  std::vector<CallId> shared;
  for (const CallId call : totals.ids()) {
    if (totals[call] > kNearlyAll * whole) shared.push_back(call);
  }
  // The common prefix's last frames are kept, or a graph of one hot stack would be blank.
  constexpr std::size_t kKept = 3;
  shared.resize(shared.size() - std::min(shared.size(), kKept));
  return shared;
}

}  // namespace ocs

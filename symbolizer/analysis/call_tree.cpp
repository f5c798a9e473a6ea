#include "symbolizer/analysis/call_tree.h"

#include "symbolizer/model/depth_first.h"
#include "symbolizer/ocaml/runtime_functions.h"

namespace ocs {

Table<CallId, std::uint64_t> CallTree::add(const Profile& profile, Measure measure) {
  const StackWeights weights = weigh(profile, measure);
  std::vector<bool> has_weight(profile.stacks.size());
  for (const auto& [stack, weight] : weights) has_weight[index_of(stack)] = weight.sum != 0;
  has_weight = with_ancestors(profile.stacks, std::move(has_weight));
  Table<FunctionId, GroupId> names;
  std::vector<bool> is_glue;
  for (const Function& function : profile.functions) {
    names.add(names_.add(function.name));
    is_glue.push_back(!keeps_glue_ && ocaml::is_glue(function.name));
  }

  Table<StackId, CallId> calls(profile.stacks.size(), kNone<CallId>);
  Table<CallId, std::uint64_t> self(categories_.size(), 0);
  for (const StackId stack : profile.stacks.ids()) {
    if (!has_weight[index_of(stack)]) continue;
    const auto [id, parent] = profile.stacks[stack];
    const Frame& frame = profile.frames[id];
    const CallId caller = parent == kNone<StackId> ? kNone<CallId> : calls[parent];
    calls[stack] = is_glue[index_of(frame.function)] && caller != kNone<CallId>
                       ? caller
                       : calls_.intern(caller, names[frame.function]);
    if (index_of(calls[stack]) == self.size()) {
      categories_.add(frame.category);
      self.add(0);
    }
    self[calls[stack]] += weights.value_or(stack, {}).sum;
  }
  return self;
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

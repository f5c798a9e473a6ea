#include "symbolizer/analysis/call_tree.h"

#include "symbolizer/model/depth_first.h"

namespace ocs {

Table<CallId, std::uint64_t> CallTree::add(const Profile& profile, Measure measure) {
  const StackWeights weights = weigh(profile, measure);
  const StackWeights subtrees = sum_subtrees(profile.stacks, weights);
  Table<FunctionId, GroupId> names;
  for (const Function& function : profile.functions) names.add(names_.add(function.name));

  Table<StackId, CallId> calls(weights.size(), kNone<CallId>);
  Table<CallId, std::uint64_t> self(categories_.size(), 0);
  for (const StackId stack : weights.ids()) {
    if (subtrees[stack].sum == 0) continue;
    const auto [id, parent] = profile.stacks.nodes()[stack];
    const Frame& frame = profile.frames[id];
    calls[stack] = calls_.intern(parent == kNone<StackId> ? kNone<CallId> : calls[parent],
                                 names[frame.function]);
    if (index_of(calls[stack]) == self.size()) {
      categories_.add(frame.category);
      self.add(0);
    }
    self[calls[stack]] += weights[stack].sum;
  }
  return self;
}

std::vector<CallId> CallTree::in_name_order() const {
  std::vector<CallId> order;
  for (const CallId call : categories_.ids()) order.push_back(call);
  std::ranges::sort(order, {}, [&](CallId call) -> const std::string& {
    return names_[calls_.nodes()[call].key];
  });
  return order;
}

}  // namespace ocs

// Merges the stacks of one or more profiles, by the names of their functions alone.
#pragma once

#include <array>

#include "symbolizer/analysis/grouping.h"
#include "symbolizer/analysis/weights.h"

namespace ocs {

enum class CallId : std::uint32_t {};

class CallTree {
 public:
  // Without `keeps_glue`, the runtime's glue counts for its callers.
  explicit CallTree(bool keeps_glue = true) : keeps_glue_(keeps_glue) {}

  // Returns the weight that ends at each call. Calls that are added later have none.
  Table<CallId, std::uint64_t> add(const Profile& profile, Measure measure);

  [[nodiscard]] const PrefixTree<CallId, GroupId>& calls() const { return calls_; }
  [[nodiscard]] const GroupNames& names() const { return names_; }
  [[nodiscard]] Category category(CallId call) const { return categories_[call]; }
  [[nodiscard]] std::vector<CallId> in_name_order() const;
  void sort_by_name(std::vector<CallId>& calls) const;
  // Returns the calls from a root down that nearly every stack has, but for the last few of them.
  [[nodiscard]] std::vector<CallId> shared_start(const Table<CallId, double>& totals) const;

 private:
  bool keeps_glue_;
  GroupNames names_;
  PrefixTree<CallId, GroupId> calls_;
  Table<CallId, Category> categories_;
};

}  // namespace ocs

// Merges the stacks of one or more profiles into a call tree, by function name alone.
#pragma once

#include <array>

#include "symbolizer/analysis/grouping.h"
#include "symbolizer/analysis/weights.h"

namespace ocs {

enum class CallId : std::uint32_t {};

class CallTree {
 public:
  // Without `keeps_glue`, frames such as caml_apply2 and caml_c_call are merged into their callers.
  explicit CallTree(bool keeps_glue = true) : keeps_glue_(keeps_glue) {}

  // Adds a profile's stacks to the tree, and returns each node's self weight in that profile. The
  // result has no entry for nodes that later profiles add.
  Table<CallId, std::uint64_t> add(const Profile& profile, Measure measure);

  [[nodiscard]] const PrefixTree<CallId, GroupId>& calls() const { return calls_; }
  [[nodiscard]] const GroupNames& names() const { return names_; }
  [[nodiscard]] Category category(CallId call) const { return categories_[call]; }
  [[nodiscard]] std::vector<CallId> in_name_order() const;
  void sort_by_name(std::vector<CallId>& calls) const;
  // Returns the chain of calls that nearly every stack starts with, except for its last few calls.
  [[nodiscard]] std::vector<CallId> shared_start(const Table<CallId, double>& totals) const;

 private:
  bool keeps_glue_;
  GroupNames names_;
  PrefixTree<CallId, GroupId> calls_;
  Table<CallId, Category> categories_;
};

}  // namespace ocs

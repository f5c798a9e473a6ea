// Merges the stacks of one or more profiles into a call tree, by function name alone.
#pragma once

#include <array>

#include "symbolizer/analysis/grouping.h"
#include "symbolizer/analysis/weights.h"

namespace ocs {

enum class CallId : std::uint32_t {};

class CallTree {
 public:
  struct Detail {
    // Without `glue`, frames such as caml_apply2 and caml_c_call are merged into their callers.
    bool glue = true;
    // Without `recursion`, a function that is on the stack already is left out, unless it is the
    // leaf or calls one that is not. So every function keeps its weights, and its first caller.
    bool recursion = true;
  };

  explicit CallTree(Detail detail) : detail_(detail) {}

  // Adds a profile's stacks to the tree, and returns each node's self weight in that profile. The
  // result has no entry for nodes that later profiles add.
  Table<CallId, std::uint64_t> add(const Profile& profile, Measure measure);

  [[nodiscard]] const PrefixTree<CallId, GroupId>& calls() const { return calls_; }
  [[nodiscard]] const GroupNames& names() const { return names_; }
  [[nodiscard]] Category category(CallId call) const { return categories_[call]; }
  [[nodiscard]] bool has_collapsed() const { return has_collapsed_; }
  [[nodiscard]] std::vector<CallId> in_name_order() const;
  void sort_by_name(std::vector<CallId>& calls) const;
  // Returns the chain of calls that nearly every stack starts with, except for its last few calls.
  [[nodiscard]] std::vector<CallId> shared_start(const Table<CallId, double>& totals) const;

 private:
  CallId add_call(CallId caller, GroupId name, Category category);

  Detail detail_;
  bool has_collapsed_ = false;
  GroupNames names_;
  PrefixTree<CallId, GroupId> calls_;
  Table<CallId, Category> categories_;
};

}  // namespace ocs

#include "symbolizer/analysis/components.h"

#include <fnmatch.h>

#include <map>

#include "symbolizer/analysis/component_rules.h"
#include "symbolizer/analysis/weights.h"
#include "symbolizer/ocaml/libraries.h"

namespace ocs {
namespace {

using Component = ComponentRules::Component;

// A component rule's pattern for a module also covers its submodules.
bool lists_module(const std::vector<std::string>& patterns, const std::string& module) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), module.c_str(), 0) == 0 ||
           fnmatch((pattern + ".*").c_str(), module.c_str(), 0) == 0;
  });
}

// A component rule's pattern for a file may start at any directory of its path.
bool lists_file(const std::vector<std::string>& patterns, const std::string& file) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return fnmatch(("*/" + pattern).c_str(), ("/" + file).c_str(), 0) == 0;
  });
}

// Returns the module of a function, or of a snapshot's root such as "[shared: Main.a, Other.b]".
std::string module_in(std::string_view name) {
  if (name.starts_with(kSharedPrefix)) name.remove_prefix(kSharedPrefix.size());
  return std::string(module_of(name));
}

class Classifier {
 public:
  Classifier(const Profile& profile, const std::optional<ComponentRules>& given)
      : profile_(profile), rule_sets_(given ? std::vector{*given} : built_in_rules()) {
    if (given && given->detect.empty()) for_all_ = rule_sets_.data();
    for (const Function& function : profile.functions) {
      const std::string module = module_in(function.name);
      if (module.empty()) continue;
      // Any function may supply its module's file, as one that makes no call has no debug record.
      std::string& file = files_[module];
      if (file.empty()) file = function.file;
      for (const ComponentRules& rules : rule_sets_) {
        if (lists_module(rules.detect, module)) by_library_.try_emplace(function.library, &rules);
      }
    }
  }

  Grouping classify() && {
    const auto contexts =
        fold_stacks(profile_, Context{for_all_},
                    [&](const Context& caller, FrameId frame) { return step(caller, frame); });
    const GroupId other = grouping_.names.add("[other]");
    for (const auto& [stack, context] : contexts) {
      const bool placed = context.attribution.innermost != kNone<GroupId>;
      grouping_.attributions.add(
          stack, placed ? context.attribution : Grouping::Attribution{other, other});
    }
    return std::move(grouping_);
  }

  // A module that no rule lists is a component of its own, and so is a root with no module.
  Grouping classify_holders() && {
    const ComponentRules* rules = by_library_.empty() ? for_all_ : by_library_.begin()->second;
    struct Holder {
      GroupId group = kNone<GroupId>;
      bool is_settled = false;
    };
    const auto holders = fold_stacks(profile_, Holder{}, [&](Holder holder, FrameId id) {
      const Frame& frame = profile_.frames[id];
      const std::string& name = profile_.functions[frame.function].name;
      if (holder.is_settled) return holder;
      GroupId group = choose(rules, frame).group;
      if (const std::string module = module_in(name); group == kNone<GroupId> && !module.empty())
        group = grouping_.names.add(module.substr(0, module.find('.')));
      if (group != kNone<GroupId>) return Holder{group, true};
      return holder.group == kNone<GroupId> ? Holder{grouping_.names.add(name)}
                                            : Holder{holder.group, true};
    });
    grouping_.last_frames = {profile_.stacks.size(), kNone<GroupId>};
    for (const auto& [stack, holder] : holders)
      grouping_.attributions.add(stack, {holder.group, holder.group});
    return std::move(grouping_);
  }

 private:
  struct Choice {
    GroupId group = kNone<GroupId>;
    bool fallback = false;
    bool is_engine = false;
  };
  struct Context {
    // A plugin inherits the component rules of the program that calls it.
    const ComponentRules* rules;
    Grouping::Attribution attribution{kNone<GroupId>};
    // Whether the stack has entered a component that is not a fallback.
    bool in_regular_component = false;
  };

  [[nodiscard]] const Component* find_component(const ComponentRules& rules,
                                                const std::string& module) const {
    for (const Component& component : rules.components) {
      if (lists_module(component.modules, module)) return &component;
    }
    for (const Component& component : rules.components) {
      if (lists_file(component.files, files_.at(module))) return &component;
    }
    return nullptr;
  }

  Choice choose(const ComponentRules* rules, const Frame& frame) {
    if (frame.category == Category::kMinorGc || frame.category == Category::kMajorGc)
      return {grouping_.names.add("GC")};
    const std::string& name = profile_.functions[frame.function].name;
    // An incomplete stack's callers are unknown, so its "[incomplete: ...]" root is a component.
    if (name.starts_with(kIncompletePrefix)) return {grouping_.names.add(name)};
    if (name.starts_with(kInferredPrefix) && name.ends_with(']'))
      return {grouping_.names.add(
          name.substr(kInferredPrefix.size(), name.size() - kInferredPrefix.size() - 1))};
    const std::string module = module_in(name);
    if (module.empty()) return {};
    if (rules == nullptr) {
      const std::string library = module.substr(0, module.find('.'));
      // The standard library's time counts for its caller, so Stdlib is only a fallback component.
      if (ocaml::is_standard_library(library)) return {grouping_.names.add("Stdlib"), true};
      return {grouping_.names.add(library)};
    }
    const auto [entry, added] = by_module_.try_emplace({rules, module});
    if (const Component* component = added ? find_component(*rules, module) : nullptr)
      entry->second = {grouping_.names.add(component->name), component->fallback,
                       component->role == Component::Role::kEngine};
    return entry->second;
  }

  // `step` appends to `last_frames`, so it must be called once for each stack, in order of id.
  Context step(Context context, FrameId id) {
    const Frame& frame = profile_.frames[id];
    const auto detected = by_library_.find(profile_.functions[frame.function].library);
    if (context.rules == nullptr && detected != by_library_.end()) context.rules = detected->second;
    const auto [group, fallback, is_engine] = choose(context.rules, frame);
    const GroupId last_frame = fallback && context.in_regular_component ? kNone<GroupId> : group;
    grouping_.last_frames.add(last_frame);
    if (last_frame == kNone<GroupId>) return context;
    context.attribution.innermost = group;
    if (!context.in_regular_component) context.attribution.outermost = group;
    // An engine is above each of its users, so it would fill the outermost column.
    context.in_regular_component |= !fallback && !is_engine;
    return context;
  }

  const Profile& profile_;
  const std::vector<ComponentRules> rule_sets_;
  const ComponentRules* for_all_ = nullptr;
  std::map<LibraryId, const ComponentRules*> by_library_;
  std::map<std::string, std::string> files_;  // The source file of each module.
  std::map<std::pair<const ComponentRules*, std::string>, Choice> by_module_;
  Grouping grouping_;
};

}  // namespace

Grouping by_component(const Profile& profile, const std::optional<ComponentRules>& rules) {
  return Classifier(profile, rules).classify();
}

Grouping by_holding_component(const Profile& profile, const std::optional<ComponentRules>& rules) {
  return Classifier(profile, rules).classify_holders();
}

}  // namespace ocs

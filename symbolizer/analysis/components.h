// Groups modules into components, which are the parts of a program, such as its parser.
// schemas/components.schema.json describes the rules.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "symbolizer/analysis/grouping.h"

namespace ocs {

// A frame whose name starts with kInferredPrefix names a component, and is no function.
constexpr std::string_view kInferredPrefix = "[inferred: ";

struct ComponentRules {
  struct Component {
    // An engine runs the work of its users from continuations, and so without their frames.
    enum class Role { kNone, kEngine, kEngineUser };

    std::string name;
    std::vector<std::string> modules;
    std::vector<std::string> files;
    bool fallback = false;  // A fallback component gets only the stacks that are in no other.
    Role role = Role::kNone;
  };

  std::vector<std::string> detect;  // The rules apply to a program that has one of these modules.
  std::vector<Component> components;
};

[[nodiscard]] ComponentRules read_component_rules(const std::string& path);

// Groups stacks by component. Without `rules`, each program gets the built-in rules that detect it,
// or else is grouped by OCaml library.
[[nodiscard]] Grouping by_component(const Profile& profile,
                                    const std::optional<ComponentRules>& rules);
// Groups the bytes of a heap snapshot by the component of their root, or for a stack, of the
// function that holds them. Shared bytes go to the first root in their label.
[[nodiscard]] Grouping by_holding_component(const Profile& profile,
                                            const std::optional<ComponentRules>& rules);

}  // namespace ocs

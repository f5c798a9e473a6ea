// Groups modules into the parts of a program, by rules as schemas/components.schema.json describes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "symbolizer/analysis/grouping.h"

namespace ocs {

struct ComponentRules {
  struct Component {
    std::string name;
    std::vector<std::string> modules;
    std::vector<std::string> files;
    bool fallback = false;  // It has only the stacks that are in no other component.
  };

  std::vector<std::string> detect;  // Modules that mark a program as one for these rules.
  std::vector<Component> components;
};

[[nodiscard]] ComponentRules read_component_rules(const std::string& path);

// Without `rules`, each program has the built-in ones that detect it, or is grouped by library.
[[nodiscard]] Grouping by_component(const Profile& profile,
                                    const std::optional<ComponentRules>& rules);

}  // namespace ocs

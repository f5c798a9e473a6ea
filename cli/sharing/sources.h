// Reads the source files that a profile names, and no others.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "symbolizer/model/profile.h"

namespace ocs {

class Sources {
 public:
  // A relative name is looked for in `directories`, here, beside the profile's file, and then above
  // each of the profile's programs, which is where dune has it.
  Sources(const Profile& profile, std::vector<std::string> directories,
          const std::string& profile_path);

  [[nodiscard]] std::optional<std::string> find(const std::string& name) const;
  [[nodiscard]] std::optional<std::string> read(const std::string& name) const;

 private:
  std::set<std::string> names_;
  std::vector<std::string> directories_;
};

}  // namespace ocs

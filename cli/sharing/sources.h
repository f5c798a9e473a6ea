// Finds and reads the source files that a profile names, and refuses any other file.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "symbolizer/model/profile.h"

namespace ocs {

class Sources {
 public:
  // A relative source path is looked up in `directories`, the current directory, the profile's
  // directory, and then the ancestors of each profiled binary, which is where dune has the sources.
  Sources(const Profile& profile, std::vector<std::string> directories,
          const std::string& profile_path);

  [[nodiscard]] std::optional<std::string> find(const std::string& name) const;
  [[nodiscard]] std::optional<std::string> read(const std::string& name) const;

 private:
  std::set<std::string> names_;
  std::vector<std::string> directories_;
};

}  // namespace ocs

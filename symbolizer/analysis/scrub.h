// Takes out of a profile what tells of the person who made it.
#pragma once

#include <string>
#include <vector>

#include "symbolizer/model/profile.h"

namespace ocs {

struct Identity {
  std::vector<std::string> homes;  // Those that are known. Any under /home or /Users is found too.
  std::string user;
  std::string host;
};

// In paths, titles and commands, every home directory becomes "~", and the names of the user and
// the host become "USER" and "HOST".
void scrub_identity(Profile& profile, const Identity& identity);

// Leaves each command its first word.
void scrub_arguments(Profile& profile);

}  // namespace ocs

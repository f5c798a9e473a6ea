// Removes personal information from a profile: home directories, names and command arguments.
#pragma once

#include <string>
#include <vector>

#include "symbolizer/model/profile.h"

namespace ocs {

struct Identity {
  // The known home directories. Any under /home or /Users is scrubbed too, without being listed.
  std::vector<std::string> homes;
  std::string user;
  std::string host;
};

// In paths, titles and commands, replaces every home directory with "~", the user's name with
// "USER", and the hostname with "HOST".
void scrub_identity(Profile& profile, const Identity& identity);

// Removes the arguments from every command line in the profile.
void scrub_arguments(Profile& profile);

}  // namespace ocs

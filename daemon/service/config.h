// The service's settings, as schemas/config.schema.json describes them.
#pragma once

#include "daemon/history/history.h"
#include "daemon/model/settings.h"

namespace ocs {

constexpr const char* kDefaultConfig = "/etc/ocsampled.json";

struct Config {
  Settings settings{.frequency = 99, .all = true};
  Retention retention;
  std::vector<std::string> readers = {"ocsampled-push"};

  // Whether the user may export the processes of all users.
  [[nodiscard]] bool is_reader(uid_t user) const;
};

// With an empty `path`, reads the default file if there is one.
[[nodiscard]] Config read_config(std::string path);

}  // namespace ocs

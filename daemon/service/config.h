#pragma once

#include "daemon/capture/settings.h"
#include "daemon/history/history.h"

namespace ocs {

constexpr const char* kDefaultConfig = "/etc/ocsampled.json";

// As schemas/config.schema.json describes.
struct Config {
  Settings settings{.frequency = 99, .all = true, .in_background = true};
  Retention retention;
};

// With an empty `path`, reads the default file if there is one.
[[nodiscard]] Config read_config(std::string path);

}  // namespace ocs

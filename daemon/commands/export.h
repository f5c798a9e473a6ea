#pragma once

#include "daemon/service/request.h"

namespace ocs {

struct ExportOptions {
  std::string socket = kDefaultSocket;
  Request request{Request::Type::kExport};
  std::string output = "profile.json.gz";
  bool open = false;
};

int export_history(const ExportOptions& options);

}  // namespace ocs

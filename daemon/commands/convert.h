#pragma once

#include "daemon/commands/view.h"
#include "symbolizer/profile/recursion.h"

namespace ocs {

struct ConvertOptions {
  std::string input;
  std::string output;
  View view;
  Recursion recursion = Recursion::kKeep;
};

int convert(const ConvertOptions& options);

}  // namespace ocs

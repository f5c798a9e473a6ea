#pragma once

#include "daemon/commands/view.h"

namespace ocs {

struct ReportOptions {
  std::string input;
  View view;
  std::string callers;
  std::string callees;
  bool by_total = false;
  std::optional<std::size_t> limit;  // Of rows. 0 is all.
  bool json = false;
};

int report(const ReportOptions& options);

}  // namespace ocs

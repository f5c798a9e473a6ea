#pragma once

#include "daemon/commands/view.h"

namespace ocs {

struct DiffOptions {
  std::string old;
  std::string current;
  View view;
  std::optional<double> fail_above_percent;
  double max_drift_percent = 60;
  std::string flame_graph;
  std::optional<std::size_t> limit;  // Of rows. 0 is all.
  bool json = false;
};

int diff(const DiffOptions& options);

}  // namespace ocs

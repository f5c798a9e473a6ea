#pragma once

#include <cmath>

#include "symbolizer/analysis/rows.h"

namespace ocs {

// In milliseconds or bytes.
struct Change {
  std::string name;
  double old = 0;
  double current = 0;
  double noise = 0;  // How large a change sampling alone could have made.

  [[nodiscard]] double growth() const { return current - old; }
  [[nodiscard]] bool significant() const { return std::abs(growth()) > noise; }
};

struct Comparison {
  Change total;
  std::vector<Change> rows;  // Of self weight. The largest change first.
};

struct Measured {
  std::vector<ReportRow> rows;
  double unit;
};

// Between two runs of the same program, the chance that any row at all is significant is 1% or
// less.
[[nodiscard]] Comparison compare(const Measured& old, const Measured& current);

}  // namespace ocs

// Sums weights into the rows of a report.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "symbolizer/analysis/grouping.h"
#include "symbolizer/analysis/weights.h"

namespace ocs {

struct ReportRow {
  std::string name;
  Weight self{};
  Weight total{};  // A stack counts once, however often it passes through the group.
  Weight outermost{};
};

// The groups that have any weight, by falling self and then total weight.
[[nodiscard]] std::vector<ReportRow> sum_groups(const Profile& profile, const Grouping& grouping,
                                                const StackWeights& weights);

// Returns the median over the bytes of each group's own blocks, in milliseconds. It leaves out
// those that no major cycle has judged.
[[nodiscard]] std::map<std::string, std::uint32_t> median_lifetimes(const Profile& profile,
                                                                    const Grouping& grouping,
                                                                    Measure measure);

// A row for each process, or for each program where its runs share a track.
[[nodiscard]] std::vector<ReportRow> sum_processes(const Profile& profile, Measure measure);

}  // namespace ocs

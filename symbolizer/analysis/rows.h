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

// These rows go by where or when a sample was taken, and not by its stack.
using SampleNamer = std::function<std::string(const Track&, const Sample&)>;
[[nodiscard]] std::vector<ReportRow> sum_samples(const Profile& profile, Measure measure,
                                                 const SampleNamer& name_of);

// Where runs share a track, this gives the program.
[[nodiscard]] std::string name_process(const Track& track, const Sample& sample);
[[nodiscard]] std::string name_thread(const Track& track, const Sample& sample);
// These two refer to the profile.
[[nodiscard]] SampleNamer run_namer(const Profile& profile);
[[nodiscard]] SampleNamer marker_namer(const Profile& profile);

}  // namespace ocs

// Sums the weights of samples into the rows of a report.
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
  Weight total{};  // A stack counts once in `total`, however many of its frames are in the group.
  Weight outermost{};
};

// Returns a report row for each group of frames that has any weight, sorted by descending self
// weight and then total weight.
[[nodiscard]] std::vector<ReportRow> sum_groups(const Profile& profile, const Grouping& grouping,
                                                const StackWeights& weights);

// Returns the median lifetime of the blocks that each group allocated, weighted by bytes, in
// milliseconds. Blocks whose lifetime no major cycle has measured are left out.
[[nodiscard]] std::map<std::string, std::uint32_t> median_lifetimes(const Profile& profile,
                                                                    const Grouping& grouping,
                                                                    Measure measure);

// A SampleNamer chooses a sample's report row by its process, thread or time, and not by its stack.
using SampleNamer = std::function<std::string(const Track&, const Sample&)>;
[[nodiscard]] std::vector<ReportRow> sum_samples(const Profile& profile, Measure measure,
                                                 const SampleNamer& name_of);

// Returns the process's name and pid, or only the program's name for a track of many processes.
[[nodiscard]] std::string name_process(const Track& track, const Sample& sample);
[[nodiscard]] std::string name_thread(const Track& track, const Sample& sample);
// The namers that `run_namer` and `marker_namer` return must not outlive the profile.
[[nodiscard]] SampleNamer run_namer(const Profile& profile);
[[nodiscard]] SampleNamer marker_namer(const Profile& profile);

}  // namespace ocs

// Gives estimates of bytes their confidence intervals. docs/allocations.md has the method.
#pragma once

#include "symbolizer/analysis/rows.h"

namespace ocs {

// An interval needs each sample, and a profile without times has only their sums.
[[nodiscard]] inline bool has_intervals(const Profile& profile, Measure measure) {
  return kSeries[measure.series].cluster_ns != 0 && profile.has_times();
}

// Returns a SampleNamer that gives a sample the row whose self weight has it. The namer must not
// outlive the profile or the grouping.
[[nodiscard]] SampleNamer group_namer(const Profile& profile, const Grouping& grouping,
                                      Measure measure);

// The margin of an estimate is the half-width of an interval that holds the truth 19 times in 20.
class Margins {
 public:
  Margins(const Profile& profile, Measure measure, const SampleNamer& row_of);

  // Returns the margin of a row's self weight.
  [[nodiscard]] std::uint64_t of(const ReportRow& row) const;
  // Returns the margin of the sum of all rows, which is 0 if censuses have counted it.
  [[nodiscard]] std::uint64_t of_total() const { return of_total_; }

 private:
  // Sums over the inexact samples of a row, in one stratum.
  struct Part {
    double sum = 0;
    double squares = 0;
    double major = 0;      // The part of `sum` that was allocated straight in the major heap.
    double unclaimed = 0;  // The row's share of what the stratum's roots have beyond their samples.
  };
  // A stratum's exact bytes and its index, or zeroes for all the samples that no census has
  // counted.
  using StratumKey = std::pair<std::uint64_t, std::uint32_t>;
  using Parts = std::map<StratumKey, Part>;

  [[nodiscard]] static double free_squares(const Parts& parts);

  double typical_bytes_;
  double major_slice_bytes_;
  std::map<std::string, Parts> rows_;
  std::uint64_t total_ = 0;
  std::uint64_t of_total_ = 0;
};

}  // namespace ocs

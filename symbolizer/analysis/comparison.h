// Compares the report rows of two profiles, and tests which changes are statistically significant.
#pragma once

#include <cmath>
#include <map>

#include "symbolizer/analysis/drift.h"
#include "symbolizer/analysis/rows.h"

namespace ocs {

// The change in one report row between two profiles, in milliseconds or bytes.
struct Change {
  std::string name;
  double old = 0;
  double current = 0;
  // `noise` is the largest change in this direction that sampling error and the machine explain.
  double noise = 0;
  double own_growth = 0;  // The growth, less the part that is attributed to the machine.
  double own_noise = 0;   // The largest `own_growth` that sampling error alone explains.

  [[nodiscard]] double growth() const { return current - old; }
  [[nodiscard]] bool significant() const { return std::abs(growth()) > noise; }
};

// The self or total weight of a report row in one profile, in milliseconds or bytes.
struct Amount {
  double value = 0;
  double variance = 0;
  // The part of `value` that the kernel spent allocating and zeroing pages. A hypervisor may have
  // to back those pages first, so the time for the same pages varies tenfold.
  double in_fresh_pages = 0;

  Amount& operator+=(const Amount& other) {
    value += other.value;
    variance += other.variance;
    in_fresh_pages += other.in_fresh_pages;
    return *this;
  }
};

struct Measured {
  std::map<std::string, Amount> rows;
  double unit = 0;  // The milliseconds or bytes that a sample of weight 1 stands for.
};

[[nodiscard]] Measured measure_rows(const Profile& profile, const Grouping& grouping,
                                    Measure measure, Weight ReportRow::*column = &ReportRow::self);

[[nodiscard]] Measured measure_rows(std::span<const ReportRow> rows, double unit,
                                    Weight ReportRow::*column = &ReportRow::self);

// Tests the changes between two profiles for significance. For two runs of the same program, the
// probability that sampling error makes any row significant is at most 1%.
class Comparer {
 public:
  // The rows' median ratio is attributed to the machine's speed if it is within the tolerance of
  // `machine`, and otherwise `machine.expected` is. With `excuses_fresh_pages`, the kernel's time
  // to allocate pages is attributed to the machine too.
  Comparer(const Measured& old, const Measured& current, Drift machine, bool excuses_fresh_pages);

  // Returns how many times as long the machine took for the same work in the newer profile.
  [[nodiscard]] double drift() const { return drift_; }
  [[nodiscard]] Change total() const;
  // Compares the rows of any grouping of the same two profiles. The largest change comes first.
  [[nodiscard]] std::vector<Change> rows(const Measured& old, const Measured& current) const;

 private:
  // `all_rows` is the sum of both profiles' rows, among which the false alarms are shared.
  [[nodiscard]] Change compare(const std::string& name, const Amount& old, const Amount& current,
                               double all_rows) const;

  double units_;  // The sum of both profiles' `Measured::unit`.
  bool excuses_fresh_pages_;
  Amount old_total_;
  Amount new_total_;
  double drift_;
  double drift_variance_ = 0;  // The variance of log(`drift_`).
};

}  // namespace ocs

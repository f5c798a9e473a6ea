// Compares the rows of two profiles, and says which changes are more than noise.
#pragma once

#include <cmath>
#include <map>

#include "symbolizer/analysis/drift.h"
#include "symbolizer/analysis/rows.h"

namespace ocs {

// Its amounts are in milliseconds or bytes.
struct Change {
  std::string name;
  double old = 0;
  double current = 0;
  double noise = 0;       // How large a change this way sampling and the machine could have made.
  double own_growth = 0;  // The growth without what is put down to the machine.
  double own_noise = 0;   // How large that could be from sampling alone.

  [[nodiscard]] double growth() const { return current - old; }
  [[nodiscard]] bool significant() const { return std::abs(growth()) > noise; }
};

// The self weight of a row in one profile, in milliseconds or bytes.
struct Amount {
  double value = 0;
  double variance = 0;
  // The part of the value that the kernel spent on fresh pages. A virtual machine's host may have
  // to provide those first, so that the time for the same pages varies tenfold.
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
  double unit = 0;  // This is the value of one sample.
};

[[nodiscard]] Measured measure_rows(const Profile& profile, const Grouping& grouping,
                                    Measure measure);

[[nodiscard]] Measured measure_rows(std::span<const ReportRow> rows, double unit);

// Between two runs of the same program, the probability that sampling makes any row at all
// significant is 1% or less.
class Comparer {
 public:
  // The factor by which most rows have changed is put down to the machine if `machine` allows it,
  // and otherwise the expected factor is. With `excuses_fresh_pages`, so is the time for those.
  Comparer(const Measured& old, const Measured& current, Drift machine, bool excuses_fresh_pages);

  // How many times as long the machine took for the same work.
  [[nodiscard]] double drift() const { return drift_; }
  [[nodiscard]] Change total() const;
  // Compares any grouping of the same two profiles. The largest change comes first.
  [[nodiscard]] std::vector<Change> rows(const Measured& old, const Measured& current) const;

 private:
  [[nodiscard]] Change judge(const std::string& name, const Amount& old,
                             const Amount& current) const;

  double units_;  // This is the sum of the two sides' units.
  bool excuses_fresh_pages_;
  Amount old_total_;
  Amount new_total_;
  double drift_;
  double drift_variance_ = 0;  // This is the variance of its logarithm.
};

}  // namespace ocs

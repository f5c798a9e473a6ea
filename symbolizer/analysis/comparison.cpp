#include "symbolizer/analysis/comparison.h"

#include <cmath>
#include <functional>
#include <map>

namespace ocs {
namespace {

constexpr double kFalseAlarmRate = 0.01;

// The number of standard deviations that a normal variable exceeds, either way, with this chance.
double deviations_for(double chance) {
  double low = 0;
  double high = 40;
  for (int i = 0; i < 50; i++) {
    const double middle = (low + high) / 2;
    (std::erfc(middle / std::sqrt(2)) > chance ? low : high) = middle;
  }
  return high;
}

struct Pair {
  Weight old;
  Weight current;
};

}  // namespace

Comparison compare(const Measured& old, const Measured& current) {
  std::map<std::string, Pair> pairs;
  Pair total;
  for (const auto& [side, member] : {std::pair(&old, &Pair::old), {&current, &Pair::current}}) {
    for (const ReportRow& row : side->rows) {
      if (row.self.sum != 0) pairs[row.name].*member = row.self;
      total.*member += row.self;
    }
  }
  // Bonferroni's correction, over the rows and the total.
  const double deviations = deviations_for(kFalseAlarmRate / static_cast<double>(pairs.size() + 1));
  const auto change_of = [&](const std::string& name, const Pair& pair) {
    Change change{name, static_cast<double>(pair.old.sum) * old.unit,
                  static_cast<double>(pair.current.sum) * current.unit};
    const double observed = pair.old.variance * old.unit * old.unit +
                            pair.current.variance * current.unit * current.unit;
    // The coarser side may have no sample of the row, and so show none of its own noise.
    const double expected = (change.old + change.current) / 2 * (old.unit + current.unit);
    change.noise = deviations * std::sqrt(std::max(observed, expected));
    return change;
  };

  Comparison comparison{change_of("total", total), {}};
  for (const auto& [name, pair] : pairs) comparison.rows.push_back(change_of(name, pair));
  std::ranges::stable_sort(comparison.rows, std::greater{},
                           [](const Change& change) { return std::abs(change.growth()); });
  return comparison;
}

}  // namespace ocs

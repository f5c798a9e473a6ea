#include "symbolizer/analysis/comparison.h"

#include <functional>
#include <numbers>

#include "symbolizer/base/text.h"

namespace ocs {
namespace {

constexpr double kFalseAlarmRate = 0.01;
// For the estimate of the machine's drift, small rows are pooled until they have this many samples.
constexpr double kSamplesPerRatio = 100;

// Returns the two-sided z-score for a probability: the number of standard deviations that a normal
// variable exceeds, in either direction, that often.
double deviations_for(double probability) {
  double low = 0;
  double high = 40;
  for (int i = 0; i < 50; i++) {
    const double middle = (low + high) / 2;
    (std::erfc(middle / std::sqrt(2)) > probability ? low : high) = middle;
  }
  return high;
}

struct Pair {
  Amount old;
  Amount current;
};

std::map<std::string, Pair> pair_rows(const Measured& old, const Measured& current) {
  std::map<std::string, Pair> pairs;
  for (const auto& [name, amount] : old.rows) pairs[name].old = amount;
  for (const auto& [name, amount] : current.rows) pairs[name].current = amount;
  return pairs;
}

// The logarithm of a report row's new value over its old one, with the variance of that logarithm.
struct RowRatio {
  double log_ratio;
  double variance;
};

// Returns one ratio for each large row or pool of small ones, sorted. The machine's drift is their
// unweighted median, so that a regression in one hot function is not normalised away.
std::vector<RowRatio> collect_ratios(const Measured& old, const Measured& current) {
  std::vector<Pair> pairs;
  for (const auto& [name, pair] : pair_rows(old, current)) pairs.push_back(pair);
  const auto size_of = [](const Pair& pair) { return pair.old.value + pair.current.value; };
  std::ranges::stable_sort(pairs, std::greater{}, size_of);
  std::vector<RowRatio> ratios;
  Pair sum;
  for (const Pair& pair : pairs) {
    sum.old += pair.old;
    sum.current += pair.current;
    const double samples = size_of(sum) * size_of(sum) / (sum.old.variance + sum.current.variance);
    if (samples < kSamplesPerRatio) continue;
    ratios.push_back({std::log(sum.current.value / sum.old.value), 4 / samples});
    sum = {};
  }
  std::ranges::sort(ratios, {}, &RowRatio::log_ratio);
  return ratios;
}

}  // namespace

Measured measure_rows(std::span<const ReportRow> rows, double unit, Weight ReportRow::*column) {
  Measured measured{{}, unit};
  for (const ReportRow& row : rows) {
    if (const auto [sum, variance] = row.*column; sum != 0)
      measured.rows[row.name] = {static_cast<double>(sum) * unit, variance * unit * unit};
  }
  return measured;
}

Measured measure_rows(const Profile& profile, const Grouping& grouping, Measure measure,
                      Weight ReportRow::*column) {
  StackWeights weights = weigh(profile, measure);
  const double unit = unit_of(profile, measure);
  Measured measured = measure_rows(sum_groups(profile, grouping, weights), unit, column);
  const auto page_allocators = fold_stacks(profile, 0, [&](int above, FrameId frame) {
    return above | static_cast<int>(starts_with_any(
                       profile.functions[profile.frames[frame].function].name,
                       {"get_page_from_freelist", "clear_huge_page", "folio_zero_user"}));
  });
  for (auto& [stack, weight] : weights) {
    if (page_allocators[stack] == 0) weight = {};
  }
  for (const ReportRow& row : sum_groups(profile, grouping, weights)) {
    if (const std::uint64_t sum = (row.*column).sum; sum != 0)
      measured.rows[row.name].in_fresh_pages = static_cast<double>(sum) * unit;
  }
  return measured;
}

Comparer::Comparer(const Measured& old, const Measured& current, Drift machine,
                   bool excuses_fresh_pages)
    : units_(old.unit + current.unit),
      excuses_fresh_pages_(excuses_fresh_pages),
      drift_(machine.expected) {
  for (const auto& [name, amount] : old.rows) old_total_ += amount;
  for (const auto& [name, amount] : current.rows) new_total_ += amount;

  const std::vector<RowRatio> ratios = collect_ratios(old, current);
  if (ratios.size() < 2) return;
  // With an even number of ratios, any value between the middle two is a median. The one nearest to
  // the expected drift is used.
  const double expected = std::log(machine.expected);
  const double median = std::clamp(expected, ratios[(ratios.size() - 1) / 2].log_ratio,
                                   ratios[ratios.size() / 2].log_ratio);
  if (std::abs(median - expected) >= std::log(machine.tolerance)) return;
  drift_ = std::exp(median);
  // The drift's variance is the asymptotic variance of the median of independent normal variables.
  double precision = 0;
  for (const RowRatio& ratio : ratios) precision += 1 / std::sqrt(ratio.variance);
  drift_variance_ =
      std::numbers::pi / 2 * static_cast<double>(ratios.size()) / (precision * precision);
}

Change Comparer::compare(const std::string& name, const Amount& old, const Amount& current,
                         double all_rows) const {
  const double expected = drift_ * old.value;
  // The profile with the longer sampling interval may have no sample of a row, and so no variance.
  // The variance therefore has a floor that follows from the row's mean in both profiles.
  const double sampling =
      std::max(old.variance + current.variance, (old.value + current.value) / 2 * units_);
  const double variance = drift_ * sampling + drift_variance_ * expected * expected;
  // Weighted Bonferroni correction: the total gets half of the false alarm rate, and the rows share
  // the other half by their size.
  const double share = old.value + current.value == 0 ? 1 : (old.value + current.value) / all_rows;
  const double deviations = deviations_for(kFalseAlarmRate / 2 * share);

  Change change{name, old.value, current.value};
  const double fresh =
      excuses_fresh_pages_ ? current.in_fresh_pages - drift_ * old.in_fresh_pages : 0;
  const double by_machine = expected - old.value + fresh;
  // The noise is at least one standard deviation, so that a row that has hardly changed is not
  // marked as significant just because all the others have changed.
  change.noise =
      std::max(deviations * std::sqrt(variance) + (change.growth() < 0 ? -by_machine : by_machine),
               std::sqrt(sampling));
  change.own_growth = (change.growth() - by_machine) / drift_;
  change.own_noise = deviations * std::sqrt(variance) / drift_;
  return change;
}

Change Comparer::total() const {
  return compare("total", old_total_, new_total_, old_total_.value + new_total_.value);
}

std::vector<Change> Comparer::rows(const Measured& old, const Measured& current) const {
  std::vector<Change> changes;
  const std::map<std::string, Pair> pairs = pair_rows(old, current);
  // Totals overlap, so their sum exceeds that of the profiles.
  double sum = 0;
  for (const auto& [name, pair] : pairs) sum += pair.old.value + pair.current.value;
  sum = std::max(sum, old_total_.value + new_total_.value);
  changes.reserve(pairs.size());
  for (const auto& [name, pair] : pairs)
    changes.push_back(compare(name, pair.old, pair.current, sum));
  // Of a chain of callers whose totals have changed alike, the innermost has the least, and says
  // most.
  std::ranges::stable_sort(changes, std::greater{}, [](const Change& change) {
    return std::pair(std::abs(change.growth()), -change.old);
  });
  return changes;
}

}  // namespace ocs

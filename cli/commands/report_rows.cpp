#include "cli/commands/report.h"

#include <future>

#include "symbolizer/analysis/pattern.h"
#include "symbolizer/analysis/types.h"

namespace ocs {
namespace {

constexpr Measure kYoungBytes{
    .name = "young", .series = SeriesId::kAllocation, .without = kInMajorHeap};

// Adds what lies beside the rows, which needs the frames that --mine removes.
void add_totals(Report& report, const Profile& profile, const View& view) {
  const StackWeights weights = weigh(profile, view.measure);
  report.total = total_of(weights).sum;
  report.incomplete = weight_under(profile, weights, kIncompletePrefix);

  if (view.by == By::kType) report.declarations = find_type_declarations(profile);
  if (view.measure.unit() == Unit::kNanoseconds)
    report.waiters = sum_groups(profile, by_waiter(profile), weights);
  if (!view.measure.is_cpu_time()) return;
  report.collections = sum_collections(profile, weights);
  report.advice = advise_on_gc(profile, report.collections.all, report.total);
}

// Returns the grouping of --callers or --callees, and gives the report their function's own row.
Grouping group_calls(Report& report, Profile& profile, const ReportOptions& options) {
  const Measure measure = options.view.measure;
  const std::string name = find_function(profile, options.callers + options.callees);
  if (std::ranges::count(profile.functions, name, &Function::name) == 0) {
    throw Error(name + " is on no stack, as it has always left by a tail call",
                "--annotate gives the weight that came through it");
  }
  if (options.view.mine) keep_own_code(profile, OwnCode(profile), name);
  const Grouping functions =
      options.view.mine ? by_function(profile) : group(profile, options.view);
  report.subject = {name};
  for (ReportRow& row : sum_groups(profile, functions, weigh(profile, measure))) {
    if (row.name == name) report.subject = std::move(row);
  }
  if (has_intervals(profile, measure))
    report.subject_margins.emplace(profile, measure, group_namer(profile, functions, measure));
  report.heading = options.callers.empty() ? "callee" : "caller";
  return options.callers.empty() ? by_callee(profile, name) : by_caller(profile, name);
}

}  // namespace

Report make_report(Profile& profile, const ReportOptions& options) {
  const View& view = options.view;
  Report report;
  report.heading = kByNames.at(static_cast<std::size_t>(view.by));
  // The totals and the rows each take a pass over all the stacks, so another core sums the totals.
  auto totals = std::async(std::launch::async | std::launch::deferred,
                           [&] { add_totals(report, profile, view); });
  const bool lists_calls = !options.callers.empty() || !options.callees.empty();
  if (lists_calls) totals.wait();  // group_calls() can change the profile.
  const Grouping grouping =
      lists_calls ? group_calls(report, profile, options) : group(profile, view);
  const SampleNamer namer = sample_namer(profile, view);
  const SampleNamer row_of = namer ? namer : group_namer(profile, grouping, view.measure);
  const auto rows_of = [&](Measure measure) {
    return namer ? sum_samples(profile, measure, namer)
                 : sum_groups(profile, grouping, weigh(profile, measure));
  };
  report.rows = rows_of(view.measure);
  totals.get();
  if (has_intervals(profile, view.measure)) report.margins.emplace(profile, view.measure, row_of);
  if (options.by_total || report.subject)
    std::ranges::stable_sort(report.rows, std::greater{},
                             [](const ReportRow& row) { return row.total.sum; });
  if (const auto limit = options.limit.value_or(options.json ? 0 : kDefaultRows);
      limit != 0 && limit < report.rows.size()) {
    report.omitted = report.rows.size() - limit;
    report.rows.resize(limit);
  }

  std::vector<MissingCaller> missing;
  if (lists_calls) {
    missing = find_missing_callers(profile, grouping, weigh(profile, view.measure));
  } else if (view.mine) {
    const OwnCode own(profile);
    report.charged = sum_charged(profile, own, view.measure, row_of);
    if (!namer)
      missing = find_missing_own_callers(profile, own, grouping, weigh(profile, view.measure));
  }
  for (const MissingCaller& each : missing) report.missing_callers[each.row].push_back(each);

  if (view.measure.with == kPromoted && !namer)
    report.lifetimes = median_lifetimes(profile, grouping, view.measure);
  if (view.measure.series != kYoungBytes.series || !profile.has_times()) return report;
  std::map<std::string, double> promoted;
  for (const ReportRow& row : rows_of(kPromotedBytes))
    promoted[row.name] = static_cast<double>(row.self.sum);
  for (const ReportRow& row : rows_of(kYoungBytes)) {
    if (row.self.sum != 0)
      report.survival_rates[row.name] = promoted[row.name] / static_cast<double>(row.self.sum);
  }
  return report;
}

}  // namespace ocs

#include "daemon/commands/diff.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "daemon/system/invoker.h"
#include "daemon/terminal/log.h"
#include "daemon/terminal/quantities.h"
#include "daemon/terminal/text_table.h"
#include "symbolizer/analysis/comparison.h"
#include "symbolizer/analysis/pairing.h"
#include "symbolizer/formats/flame_graph.h"
#include "symbolizer/profile/recursion.h"

namespace ocs {
namespace {

using FormerNames = std::map<std::string, std::string>;

void print_json(const Comparison& comparison, const FormerNames& former_names,
                const DiffOptions& options) {
  const auto json_of = [&](const Change& change) {
    nlohmann::json fields = {{"name", change.name},
                             {"old", change.old},
                             {"new", change.current},
                             {"noise", change.noise},
                             {"significant", change.significant()}};
    if (former_names.contains(change.name)) fields["old_name"] = former_names.at(change.name);
    return fields;
  };
  nlohmann::json document = {{"unit", options.view.measure == Measure::kTime ? "ms" : "bytes"},
                             {"total", json_of(comparison.total)},
                             {"rows", nlohmann::json::array()}};
  const std::size_t limit = options.limit.value_or(0);
  for (const Change& change : comparison.rows) {
    if (limit == 0 || document["rows"].size() < limit) document["rows"].push_back(json_of(change));
  }
  print_line(document.dump(1));
}

void print_text(const Comparison& comparison, const FormerNames& former_names,
                const DiffOptions& options) {
  const auto amount = [&](double value) { return show_amount(value, options.view.measure); };
  TextTable table({"old", "new", "change", "noise", "",
                   kByNames.at(static_cast<std::size_t>(options.view.by))});
  const auto add = [&](const Change& change) {
    const bool grew = change.growth() >= 0;
    const auto former = former_names.find(change.name);
    table.add(
        {amount(change.old), amount(change.current),
         (grew ? "+" : "-") + amount(std::abs(change.growth())), amount(change.noise),
         change.significant() ? "*" : "",
         former == former_names.end() ? change.name
                                      : fmt::format("{}, was {}", change.name, former->second)},
        !change.significant() ? Colour::kPlain
        : grew                ? Colour::kRed
                              : Colour::kGreen);
  };
  add(comparison.total);
  const std::size_t limit = options.limit.value_or(kDefaultRows);
  std::size_t rank = 0;
  for (const Change& change : comparison.rows) {
    if (limit == 0 || rank++ < limit || (change.significant() && !options.limit)) add(change);
  }
  table.print();
  print_line(fmt::format("* marks the {} of {} rows whose change exceeds the sampling noise",
                         std::ranges::count_if(comparison.rows, &Change::significant),
                         comparison.rows.size()),
             Colour::kDim);
}

int judge(const Comparison& comparison, double limit_percent, Measure measure) {
  if (comparison.total.old == 0 || comparison.total.current == 0)
    throw Error("one of the profiles has no samples to compare",
                "check the recording, and any --focus");
  std::vector changes = {comparison.total};
  changes.insert(changes.end(), comparison.rows.begin(), comparison.rows.end());
  for (const Change& change : changes) {
    if (!change.significant() || change.growth() <= comparison.total.old * limit_percent / 100)
      continue;
    log::error(Error(fmt::format("{} grew by {}, which is over {}% of the old total of {}",
                                 change.name, show_amount(change.growth(), measure), limit_percent,
                                 show_amount(comparison.total.old, measure))));
    return 1;
  }
  return 0;
}

}  // namespace

int diff(const DiffOptions& options) {
  const View& view = options.view;
  std::optional<OutputFile> picture;
  if (!options.flame_graph.empty()) picture.emplace(options.flame_graph, sudo_invoker());
  Profile old = load(options.old, view);
  Profile current = load(options.current, view);
  if (!old.has_times() || !current.has_times())
    log::warning(
        Error("folded stacks have no rate or weights, and are taken for plain samples at 999 Hz"));
  const FormerNames former_names =
      view.by == By::kFunction ? pair_functions(old, current) : FormerNames();
  const auto measure = [&](Profile& profile) {
    const Grouping grouping = group(profile, view);
    Measured measured{sum_groups(profile, grouping, weigh(profile, view.measure)),
                      unit_of(profile, view.measure)};
    if (picture && view.by != By::kFunction) regroup(profile, grouping);
    if (picture) shorten_recursion(profile, Recursion::kFold);
    return measured;
  };
  const Comparison comparison = compare(measure(old), measure(current));
  if (picture)
    picture->write([&](const Sink& sink) {
      write_differential_flame_graph(old, current, view.measure, sink);
    });
  (options.json ? print_json : print_text)(comparison, former_names, options);
  return options.fail_above_percent ? judge(comparison, *options.fail_above_percent, view.measure)
                                    : 0;
}

}  // namespace ocs

// `ocsampled report` prints where the time or the memory went.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands/annotate.h"
#include "cli/commands/commands.h"
#include "cli/commands/view.h"
#include "cli/terminal/call_tree_view.h"
#include "cli/terminal/memory_view.h"
#include "cli/terminal/pause_list.h"
#include "cli/terminal/stall_list.h"
#include "cli/terminal/text_table.h"
#include "daemon/model/heap_snapshot.h"
#include "symbolizer/analysis/collections.h"
#include "symbolizer/analysis/intervals.h"
#include "symbolizer/analysis/pattern.h"
#include "symbolizer/analysis/reshape.h"
#include "symbolizer/analysis/types.h"
#include "symbolizer/base/quantities.h"
#include "symbolizer/model/live.h"

namespace ocs {
namespace {

struct ReportOptions {
  std::string input;
  View view;
  std::string callers;
  std::string callees;
  bool by_total = false;
  std::optional<std::size_t> limit;  // `limit` is the number of rows to show, where 0 means all.
  bool json = false;
  bool pauses = false;
  bool stalls = false;
  bool tree = false;
  bool inverted = false;
  std::string annotate;
  std::vector<std::string> source_directories;
};

constexpr std::size_t kTriggersShown = 5;
constexpr Measure kYoungBytes{
    .name = "young", .series = SeriesId::kAllocation, .without = kInMajorHeap};

struct Report {
  std::string heading;
  std::uint64_t total = 0;
  std::uint64_t incomplete = 0;
  std::vector<ReportRow> rows;
  std::size_t omitted = 0;
  // `subject` is the row of the function that --callers or --callees names.
  std::optional<ReportRow> subject;
  std::optional<Margins> subject_margins;
  // For allocation reports, the share of each row's minor-heap bytes that were promoted.
  std::map<std::string, double> survival_rates;
  // For reports of promoted bytes, the median lifetime of each row's blocks, in milliseconds.
  std::map<std::string, std::uint32_t> lifetimes;
  std::map<std::string, SourceFrame> declarations;  // For --by type, where each type is declared.
  std::optional<Margins> margins;                   // Only estimates of bytes have margins.
  Collections collections;
  std::optional<GcAdvice> advice;
  std::vector<ReportRow> waiters;
};

std::uint64_t incomplete_weight(const Profile& profile, const StackWeights& weights) {
  const auto marked = fold_stacks(profile, 0, [&](int above, FrameId frame) {
    const std::string& name = profile.functions[profile.frames[frame].function].name;
    return above | static_cast<int>(name.starts_with(kIncompletePrefix));
  });
  std::uint64_t sum = 0;
  for (const auto& [stack, weight] : weights) sum += marked[stack] != 0 ? weight.sum : 0;
  return sum;
}

Report make_report(const Profile& profile, const ReportOptions& options) {
  const View& view = options.view;
  const StackWeights weights = weigh(profile, view.measure);
  Report report;
  report.heading = kByNames.at(static_cast<std::size_t>(view.by));
  report.total = total_of(weights).sum;
  report.incomplete = incomplete_weight(profile, weights);
  Grouping grouping = group(profile, view);
  if (const std::string& text = options.callers + options.callees; !text.empty()) {
    report.subject = {find_function(profile, text)};
    const std::string name = report.subject->name;
    for (ReportRow& row : sum_groups(profile, grouping, weights)) {
      if (row.name == name) report.subject = std::move(row);
    }
    if (is_estimate(view.measure))
      report.subject_margins.emplace(profile, view.measure,
                                     group_namer(profile, grouping, view.measure));
    grouping = options.callers.empty() ? by_callee(profile, name) : by_caller(profile, name);
    report.heading = options.callers.empty() ? "callee" : "caller";
  }
  const SampleNamer namer = sample_namer(profile, view);
  const auto rows_of = [&](Measure measure) {
    return namer ? sum_samples(profile, measure, namer)
                 : sum_groups(profile, grouping, weigh(profile, measure));
  };
  report.rows = rows_of(view.measure);
  if (is_estimate(view.measure))
    report.margins.emplace(profile, view.measure,
                           namer ? namer : group_namer(profile, grouping, view.measure));
  if (options.by_total || report.subject)
    std::ranges::stable_sort(report.rows, std::greater{},
                             [](const ReportRow& row) { return row.total.sum; });
  if (const auto limit = options.limit.value_or(options.json ? 0 : kDefaultRows);
      limit != 0 && limit < report.rows.size()) {
    report.omitted = report.rows.size() - limit;
    report.rows.resize(limit);
  }

  if (view.by == By::kType) report.declarations = find_type_declarations(profile);
  if (view.measure.unit() == Unit::kNanoseconds)
    report.waiters = sum_groups(profile, by_waiter(profile), weights);
  if (view.measure.is_cpu_time()) {
    report.collections = sum_collections(profile, weights);
    report.advice = advise_on_gc(profile, report.collections.all, report.total);
    return report;
  }
  if (view.measure.with == kPromoted && !namer)
    report.lifetimes = median_lifetimes(profile, grouping, view.measure);
  if (view.measure.series != kYoungBytes.series) return report;
  std::map<std::string, double> promoted;
  for (const ReportRow& row : rows_of(kPromotedBytes))
    promoted[row.name] = static_cast<double>(row.self.sum);
  for (const ReportRow& row : rows_of(kYoungBytes)) {
    if (row.self.sum != 0)
      report.survival_rates[row.name] = promoted[row.name] / static_cast<double>(row.self.sum);
  }
  return report;
}

nlohmann::json json_of(const GcTime& time) {
  nlohmann::json fields = {{"total", time.total()}};
  for (std::size_t i = 0; i < kGcPhaseNames.size(); i++)
    fields[kGcPhaseNames.at(i)] = time.phases.at(i);
  return fields;
}

nlohmann::json json_of(const Report& report, const Profile& profile, const View& view) {
  const auto json_row = [&](const ReportRow& row, const std::optional<Margins>& margins) {
    nlohmann::json fields = {{"name", row.name}, {"self", row.self.sum}, {"total", row.total.sum}};
    if (view.by == By::kComponent) fields["outermost"] = row.outermost.sum;
    if (report.survival_rates.contains(row.name))
      fields["survival"] = report.survival_rates.at(row.name);
    if (report.lifetimes.contains(row.name)) fields["lifetime_ms"] = report.lifetimes.at(row.name);
    if (const auto declared = report.declarations.find(row.name);
        declared != report.declarations.end())
      fields.update({{"file", declared->second.file}, {"line", declared->second.line}});
    if (margins) fields["uncertainty"] = margins->of(row);
    return fields;
  };
  nlohmann::json document = {{"total", report.total},
                             {"incomplete", report.incomplete},
                             {"unit", view.measure.unit_name()},
                             {"interval_ms", unit_of(profile, kCpuTime)},
                             {"rows", nlohmann::json::array()}};
  for (const ReportRow& row : report.rows)
    document["rows"].push_back(json_row(row, report.margins));
  if (report.subject) document["function"] = json_row(*report.subject, report.subject_margins);
  if (view.measure.series == SeriesId::kLiveBytes && report.margins) {
    document["uncertainty"] = report.margins->of_total();
    document["at_ms"] = static_cast<double>(moment_of(profile, view.measure.with)) / kMillisecond;
  }
  for (const Diagnostic& diagnostic : profile.diagnostics)
    document["warnings"].push_back(diagnostic.text);
  if (auto memory = json_of_memory(profile, view.selection.from.value_or(0),
                                   view.selection.to.value_or(kForever));
      !memory.is_null())
    document["memory"] = std::move(memory);
  if (view.measure.is_cpu_time()) {
    document["gc"] = json_of(report.collections.all);
    if (!report.collections.is_measured) document["gc"]["measured"] = false;
    if (report.advice) document["gc"]["collector"] = json_of_gc_advice(*report.advice);
    auto& triggers = document["gc"]["triggered_by"] = nlohmann::json::array();
    for (const GcTime& time : report.collections.by_trigger)
      triggers.emplace_back(json_of(time))["name"] = time.trigger;
  }
  return document;
}

class TextReport {
 public:
  TextReport(const Report& report, const Profile& profile, const View& view)
      : report_(report), profile_(profile), view_(view) {}

  void print() const {
    print_line(fmt::format(
        "{}: {} {}{}{}", profile_.title, amount(report_.total), describe_total(),
        profile_.has_times() ? "" : ", if it was sampled at 999 Hz",
        kSeries[view_.measure.series].is_snapshot
            ? ""
            : fmt::format("; {} of the stacks are incomplete", share(report_.incomplete))));
    if (const auto& subject = report_.subject) {
      print_line(fmt::format("{}: {} self, {} total", subject->name, share(subject->self.sum),
                             share(subject->total.sum)));
    }
    print_line("");
    print_rows();
    const bool shows_gc =
        (view_.by == By::kFunction || view_.by == By::kCategory) && !report_.subject;
    if (shows_gc && !report_.collections.by_trigger.empty()) print_collections();
    if (shows_gc && !report_.waiters.empty()) print_waiters();
    if (shows_gc && report_.advice) print_gc_advice(*report_.advice);
    if (shows_gc)
      print_memory(profile_, view_.selection.from.value_or(0),
                   view_.selection.to.value_or(kForever));
  }

 private:
  [[nodiscard]] std::string describe_total() const {
    if (view_.measure.series != SeriesId::kLiveBytes || !report_.margins)
      return view_.measure.description;
    const std::uint64_t margin = report_.margins->of_total();
    const Labels label = view_.measure.with;
    return fmt::format(
        "{}{}, at {}", margin == 0 ? "" : "+/- " + amount(margin) + " ", view_.measure.description,
        sums_several_moments(profile_, label)
            ? "each process's end"
            : fmt::format("{:.2f}s", static_cast<double>(moment_of(profile_, label)) / kSecond));
  }
  [[nodiscard]] std::string share(std::uint64_t weight) const {
    return percent(static_cast<double>(weight) / std::max(static_cast<double>(report_.total), 1.0));
  }
  [[nodiscard]] std::string amount(std::uint64_t weight) const {
    return show_amount(static_cast<double>(weight) * unit_of(profile_, view_.measure),
                       view_.measure);
  }

  void print_rows() const {
    const bool components = view_.by == By::kComponent;
    std::vector<std::string> headings = {components ? "innermost" : "self", "", "total", ""};
    if (report_.margins) headings.insert(headings.begin() + 2, "+/-");
    if (components) headings.emplace_back("outermost");
    if (!report_.survival_rates.empty()) headings.emplace_back("survives");
    if (!report_.lifetimes.empty()) headings.emplace_back("lifetime");
    headings.push_back(report_.heading);
    TextTable table(headings);
    for (const ReportRow& row : report_.rows) {
      std::vector cells = {share(row.self.sum), amount(row.self.sum), share(row.total.sum),
                           amount(row.total.sum)};
      if (report_.margins)
        cells.insert(cells.begin() + 2,
                     report_.margins->of(row) == 0 ? "" : share(report_.margins->of(row)));
      if (components) cells.push_back(share(row.outermost.sum));
      const auto rate = report_.survival_rates.find(row.name);
      if (!report_.survival_rates.empty())
        cells.push_back(rate == report_.survival_rates.end() ? "" : percent(rate->second));
      const auto lifetime = report_.lifetimes.find(row.name);
      if (!report_.lifetimes.empty())
        cells.push_back(lifetime == report_.lifetimes.end() ? ""
                                                            : show_milliseconds(lifetime->second));
      const auto declared = report_.declarations.find(row.name);
      cells.push_back(declared == report_.declarations.end() ? row.name
                                                             : show_frame(declared->second));
      table.add(cells, row.self.sum >= report_.total / 10 && row.self.sum != 0 ? Colour::kRed
                                                                               : Colour::kPlain);
    }
    table.print();
    if (report_.omitted != 0)
      print_line(fmt::format("{} more rows; --limit 0 shows all", report_.omitted), Colour::kDim);
  }

  void print_waiters() const {
    TextTable table({"wait", "", "for"});
    for (const ReportRow& row :
         std::span(report_.waiters).first(std::min(2 * kTriggersShown, report_.waiters.size())))
      table.add({share(row.self.sum), amount(row.self.sum), row.name});
    print_line("");
    table.print();
  }

  void print_collections() const {
    const bool syncs = report_.collections.all.domain_sync() != 0;
    std::vector<std::string> headings = {"GC",       "minor",      "marking",
                                         "sweeping", "compaction", "other major"};
    if (syncs) headings.emplace_back("+ domain sync");
    headings.emplace_back("triggered by");
    TextTable table(headings);
    const auto add = [&](const GcTime& time, const std::string& name) {
      std::vector cells = {share(time.total())};
      for (const std::uint64_t weight : time.phases) cells.push_back(share(weight));
      if (!syncs) cells.pop_back();
      cells.push_back(name);
      table.add(cells);
    };
    add(report_.collections.all, "any function");
    const auto& triggers = report_.collections.by_trigger;
    for (const GcTime& time : std::span(triggers).first(std::min(kTriggersShown, triggers.size())))
      add(time, time.trigger);
    print_line("");
    table.print();
  }

  const Report& report_;
  const Profile& profile_;
  const View& view_;
};

int report(ReportOptions& options) {
  const View& view = options.view;
  Profile profile = load(options.input, options.view);
  if (!options.annotate.empty()) {
    const Sources sources(profile, options.source_directories, options.input);
    print_annotated(profile, view.measure, options.annotate, sources, options.limit == 0);
    return 0;
  }
  if (options.stalls && !profile.times_turns) {
    throw Error(
        options.input + " has no turns of an event loop",
        "record a program that runs Lwt or Eio, to a .json.gz file; the history has no turns");
  }
  const Report result = make_report(profile, options);
  if (options.tree) {
    if (sample_namer(profile, view) || view.by == By::kLine)
      throw Error("a tree is by function, module, category, component or type", "leave out --by");
    if (view.by != By::kFunction) regroup(profile, group(profile, view));
    shorten_recursion(profile, Recursion::kCollapse);
    if (options.inverted) invert(profile, view.measure);
  }
  if (options.json) {
    nlohmann::json document = json_of(result, profile, options.view);
    if (options.pauses) document["pauses"] = json_of_pauses(profile, options.limit.value_or(0));
    if (options.stalls) document["stalls"] = json_of_stalls(profile, options.limit.value_or(0));
    if (options.tree)
      document["tree"] = json_of_tree(profile, view.measure, options.limit.value_or(0));
    print_line(document.dump(1));
  } else if (options.tree) {
    print_tree(profile, view.measure, options.limit.value_or(kDefaultTreeRows), options.inverted);
  } else if (options.pauses) {
    print_pauses(profile, options.limit.value_or(kDefaultRows));
  } else if (options.stalls) {
    print_stalls(profile, options.limit.value_or(kDefaultRows));
  } else {
    TextReport(result, profile, options.view).print();
  }
  return 0;
}

}  // namespace

void add_report(CLI::App& parent, Action& action) {
  auto [app, options] =
      add_command(parent, "report", "Print where the time or the memory went", action, report);
  app.add_option("FILE", options.input, "A profile")->required()->type_name("");
  auto* by = add_view(app, options.view,
                      {By::kFunction, By::kModule, By::kLine, By::kCategory, By::kComponent,
                       By::kProcess, By::kThread, By::kRun, By::kMarker, By::kType});
  auto* callers = app.add_option("--callers", options.callers, "The functions that call this one")
                      ->excludes(by, "--rules")
                      ->type_name("FUNCTION");
  app.add_option("--callees", options.callees, "The functions that this one calls")
      ->excludes(by, "--rules", callers)
      ->type_name("FUNCTION");
  app.add_flag("--pauses", options.pauses, "The longest pauses of the garbage collector")
      ->excludes(by, callers, "--callees", "--weight");
  app.add_flag("--stalls", options.stalls, "The longest turns of the event loop of Lwt or Eio")
      ->excludes(by, callers, "--callees", "--pauses");
  auto* tree = app.add_flag("--tree", options.tree, "The call tree")
                   ->excludes(callers, "--callees", "--pauses", "--stalls");
  app.add_flag("--inverted", options.inverted, "In the tree, put the leaves first")->needs(tree);
  auto* annotate = app.add_option("--annotate", options.annotate,
                                  "The source of a function or file, with each line's weight")
                       ->excludes(by, callers, tree, "--callees", "--pauses", "--stalls")
                       ->type_name("NAME");
  add_list(app, "--source-dir", options.source_directories, "DIR", "Look here for source files")
      ->needs(annotate);
  add_choice(app, "--sort", options.by_total, {{"self", false}, {"total", true}},
             "The order of the rows (default self)");
  add_table_options(app, options);
  annotate->excludes("--json");
}

}  // namespace ocs

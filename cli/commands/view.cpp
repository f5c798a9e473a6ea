#include "cli/commands/view.h"

#include <fmt/core.h>

#include "daemon/log/log.h"
#include "symbolizer/analysis/components.h"
#include "symbolizer/analysis/markers.h"
#include "symbolizer/analysis/types.h"
#include "symbolizer/base/quantities.h"
#include "symbolizer/formats/profile_file.h"
#include "symbolizer/model/live.h"

namespace ocs {

CLI::Option* add_view(CLI::App& app, View& view, std::initializer_list<By> groupings) {
  std::map<std::string, By> choices;
  for (const By by : groupings) choices[kByNames.at(static_cast<std::size_t>(by))] = by;
  CLI::Option* by =
      add_choice(app, "--by", view.by, choices, "What to group frames by (default function)");
  std::map<std::string, Measure> measures;
  for (const Measure& measure : kMeasures) measures.emplace(measure.name, measure);
  const CLI::Option* weight =
      add_choice(app, "--weight", view.measure, measures,
                 "What to count (default time, or for a snapshot of a heap, retained)");
  add_list(app, "--focus", view.selection.focus, "PATTERN", "Only stacks with a matching function");
  add_list(app, "--ignore", view.selection.ignore, "PATTERN", "No stacks with a matching function");
  add_list(app, "--hide", view.selection.hide, "PATTERN",
           "Remove matching frames, and count them for their callers");
  add_list(app, "--marker", view.selection.markers, "PATTERN",
           "Only samples inside a matching marker");
  add_list(app, "--process", view.selection.processes, "PATTERN",
           "Only processes with this id, or a matching command line");
  constexpr const char* kTime = "a time such as 1.5, 250ms or 1m30s";
  add_parsed(app, "--from", view.selection.from, parse_duration, kTime,
             "Only samples from this time after the start")
      ->type_name("TIME");
  add_parsed(app, "--to", view.selection.to, parse_duration, kTime, "Only samples before this time")
      ->type_name("TIME");
  app.add_option("--rules", view.rules, "Your own rules for components; implies --by component")
      ->type_name("FILE");
  app.parse_complete_callback([&view, by, weight] {
    view.has_measure = weight->count() != 0;
    if (view.selection.to && *view.selection.to <= view.selection.from.value_or(0))
      throw CLI::ValidationError("--to", "it must be later than --from");
    if (view.rules.empty()) return;
    if (by->count() != 0 && view.by != By::kComponent)
      throw CLI::ValidationError("--rules", "it is for --by component");
    view.by = By::kComponent;
  });
  return by;
}

Profile load(const std::string& path, View& view) {
  Profile profile = read_profile(path);
  const Measure usual = default_measure(profile);
  if (!std::exchange(view.has_measure, true)) view.measure = usual;
  if (kSeries[usual.series].is_snapshot != kSeries[view.measure.series].is_snapshot) {
    throw Error(fmt::format("{} is {} snapshot of a heap", path,
                            kSeries[usual.series].is_snapshot ? "a" : "no"),
                "--weight retained, resident and blocks are for the files of ocsampled heap, and "
                "the others for recordings");
  }
  const Series& series = kSeries[view.measure.series];
  if (view.by == By::kType && !series.is_snapshot)
    throw Error(path + " is no snapshot of a heap", "--by type is for the files of ocsampled heap");
  for (const Diagnostic& diagnostic : profile.diagnostics) {
    if (diagnostic.scope == DiagnosticScope::kEverything || diagnostic.scope == series.scope ||
        diagnostic.scope == view.measure.scope)
      log::warning(Error(fmt::format("{}: {}", path, diagnostic.text)));
  }
  if (series.is_snapshot && !profile.has_samples(view.measure.series))
    throw Error(fmt::format("{} has no {}, as an older release wrote it", path, series.noun),
                "take the snapshot again");
  if (!view.measure.is_cpu_time() && !profile.has_samples(view.measure.series)) {
    const bool tried =
        series.scope != DiagnosticScope::kEverything &&
        std::ranges::count(profile.diagnostics, series.scope, &Diagnostic::scope) != 0;
    throw Error(fmt::format("{} has no {} samples", path, series.noun),
                tried ? "the warning says why"
                      : fmt::format("record with --{} to a .json.gz file", series.option));
  }
  if (view.measure.with >= kLive && !has_lifetimes(profile)) {
    throw Error(path +
                    " has no lifetimes: no sampled block reached the major heap, or an older "
                    "release wrote it",
                "record it again with --alloc, for longer");
  }
  if (view.by == By::kMarker || !view.selection.markers.empty()) {
    if (!has_markers(profile))
      throw Error(path + " has no markers",
                  "record with --mark-output, a program that prints lines");
    split_waits_at_markers(profile);
  }
  if (view.selection.from > profile.duration_ns && profile.has_times())
    log::warning(Error(fmt::format("{} ends at {:.2f} s, before --from", path,
                                   static_cast<double>(profile.duration_ns) / kSecond)));
  for (const std::string& pattern : select(profile, view.selection))
    log::warning(Error(fmt::format("no function in {} matches '{}'", path, pattern)));
  return profile;
}

static std::optional<ComponentRules> rules_of(const View& view) {
  return view.rules.empty() ? std::nullopt : std::optional(read_component_rules(view.rules));
}

static Grouping group_frames(const Profile& profile, const View& view) {
  switch (view.by) {
    case By::kModule:
      return by_module(profile);
    case By::kLine:
      return by_line(profile);
    case By::kCategory:
      return by_category(profile);
    case By::kComponent:
      return by_component(profile, rules_of(view));
    default:
      return by_function(profile);
  }
}

Grouping group(const Profile& profile, const View& view) {
  const bool is_snapshot = kSeries[view.measure.series].is_snapshot;
  if (is_snapshot && view.by == By::kComponent)
    return by_holding_component(profile, rules_of(view));
  if (view.by == By::kType) return by_type(profile);
  Grouping grouping = group_frames(profile, view);
  if (is_snapshot) credit_roots(profile, grouping, view.by == By::kFunction);
  return grouping;
}

SampleNamer sample_namer(const Profile& profile, const View& view) {
  if (view.by == By::kRun) return run_namer(profile);
  if (view.by == By::kMarker) return marker_namer(profile);
  if (view.by == By::kProcess) return name_process;
  return view.by == By::kThread ? name_thread : SampleNamer();
}

}  // namespace ocs

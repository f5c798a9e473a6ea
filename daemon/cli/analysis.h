// The commands that work from a saved profile.
#pragma once

#include "daemon/cli/options.h"
#include "daemon/commands/convert.h"
#include "daemon/commands/diff.h"
#include "daemon/commands/open.h"
#include "daemon/commands/report.h"
#include "daemon/commands/upload.h"

namespace ocs::cli {

// Returns --by.
inline CLI::Option* add_view(CLI::App& app, View& view, std::initializer_list<By> groupings) {
  std::map<std::string, By> choices;
  for (const By by : groupings) choices[kByNames.at(static_cast<std::size_t>(by))] = by;
  CLI::Option* by =
      add_choice(app, "--by", view.by, choices, "What to group frames by (default function)");
  add_choice(
      app, "--weight", view.measure,
      {{"time", Measure::kTime}, {"alloc", Measure::kAllocated}, {"promoted", Measure::kPromoted}},
      "CPU time (default), or the bytes of a recording with --alloc");
  add_list(app, "--focus", view.selection.focus, "PATTERN", "Only stacks with a matching function");
  add_list(app, "--ignore", view.selection.ignore, "PATTERN", "No stacks with a matching function");
  constexpr const char* kTime = "a time such as 1.5, 250ms or 1m30s";
  add_parsed(app, "--from", view.selection.from, parse_duration, kTime,
             "Only samples from this time after the start")
      ->type_name("TIME");
  add_parsed(app, "--to", view.selection.to, parse_duration, kTime, "Only samples before this time")
      ->type_name("TIME");
  app.add_option("--rules", view.rules, "Your own rules for components; implies --by component")
      ->type_name("FILE");
  app.parse_complete_callback([&view, by] {
    if (view.selection.to && *view.selection.to <= view.selection.from.value_or(0))
      throw CLI::ValidationError("--to", "it must be later than --from");
    if (view.rules.empty()) return;
    if (by->count() != 0 && view.by != By::kComponent)
      throw CLI::ValidationError("--rules", "it is for --by component");
    view.by = By::kComponent;
  });
  return by;
}

template <typename Options>
void add_table_options(CLI::App& app, Options& options) {
  app.add_option("-n,--limit", options.limit, "Show this many rows, or with 0 all")
      ->check(number_between(0, INT_MAX))
      ->type_name("N");
  app.add_flag("--json", options.json, "Print JSON, with every row");
}

inline void add_report(CLI::App& parent, Action& action) {
  auto [app, options] =
      add_command(parent, "report", "Print where the time or the memory went", action, report);
  app.add_option("FILE", options.input, "A profile")->required()->type_name("");
  auto* by = add_view(
      app, options.view,
      {By::kFunction, By::kModule, By::kLine, By::kCategory, By::kComponent, By::kProcess});
  auto* callers = app.add_option("--callers", options.callers, "The functions that call this one")
                      ->excludes(by, "--rules")
                      ->type_name("FUNCTION");
  app.add_option("--callees", options.callees, "The functions that this one calls")
      ->excludes(by, "--rules", callers)
      ->type_name("FUNCTION");
  add_choice(app, "--sort", options.by_total, {{"self", false}, {"total", true}},
             "The order of the rows (default self)");
  add_table_options(app, options);
}

inline void add_diff(CLI::App& parent, Action& action) {
  auto [app, options] = add_command(parent, "diff", "Compare two profiles", action, diff);
  app.add_option("OLD", options.old, "The profile before a change")->required()->type_name("");
  app.add_option("NEW", options.current, "The one after it")->required()->type_name("");
  add_view(app, options.view, {By::kFunction, By::kModule, By::kCategory, By::kComponent});
  app.add_option(
         "--fail-above", options.fail_above_percent,
         "Exit with 1 if the total or a row grew significantly, by over this much of the old total")
      ->check(number_between(0, 1e6))
      ->type_name("PERCENT");
  app.add_option("--max-drift", options.max_drift_percent,
                 "A change of most rows by up to this much is put down to the machine (default 60)")
      ->check(number_between(0, 1e6))
      ->type_name("PERCENT");
  const auto is_svg = [](const std::string& path) {
    return format_of(path) == FileFormat::kFlameGraph ? "" : "end it in .svg";
  };
  app.add_option("-o,--output", options.flame_graph, "Also write a differential flame graph")
      ->check(CLI::Validator(is_svg, ""))
      ->type_name("FILE.svg");
  add_table_options(app, options);
}

inline void add_convert(CLI::App& parent, Action& action) {
  auto [app, options] = add_command(
      parent, "convert", "Write a profile, or a part of it, in another format", action, convert);
  app.add_option("FILE", options.input, "A profile")->required()->type_name("");
  add_output(app, options.output)->required();
  add_view(app, options.view, {By::kFunction, By::kModule, By::kCategory, By::kComponent});
  add_recursion(app, options.recursion);
}

inline void add_open(CLI::App& parent, Action& action) {
  auto [app, options] =
      add_command(parent, "open", "Show a profile on profiler.firefox.com, without uploading it",
                  action, open_profile);
  app.add_option("FILE", options.input, "A profile")->required()->type_name("");
  add_list(app, "--source-dir", options.source_directories, "DIR",
           "Look here first for source files");
  app.add_option("--port", options.port, "Serve on this port of 127.0.0.1")
      ->check(number_between(0, 65535))
      ->type_name("PORT");
  app.add_flag("--no-browser", options.no_browser, "Only print the URL");
}

inline void add_upload(CLI::App& parent, Action& action) {
  auto [app, options] =
      add_command(parent, "upload", "Publish a profile on profiler.firefox.com, and print its link",
                  action, upload);
  app.add_option("FILE", options.input,
                 "A profile; with --delete, also a link, or nothing for the last upload")
      ->type_name("");
  app.add_flag("-y,--yes", options.confirmed, "Do not ask");
  app.add_flag("--keep-paths", options.keep_identity,
               "Keep home directories, and the user and host names");
  app.add_flag("--keep-arguments", options.keep_arguments, "Keep the arguments of commands");
  app.add_flag("--delete", options.remove, "Delete an earlier upload");
  app.add_option("--endpoint", options.store.endpoint,
                 "The store (default " + options.store.endpoint + ")")
      ->type_name("URL");
  app.add_option("--timeout", options.store.timeout_seconds,
                 "Give up after this long without progress (default 60)")
      ->check(number_between(1, 86400))
      ->type_name("SECONDS");
  app.parse_complete_callback([&given = options] {
    if (given.input.empty() && !given.remove) throw CLI::RequiredError("FILE");
  });
}

}  // namespace ocs::cli

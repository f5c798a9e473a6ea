// `ocsampled report` prints where the time or the memory went.
#include "cli/commands/report.h"

#include <nlohmann/json.hpp>

#include "cli/commands/annotate.h"
#include "cli/commands/commands.h"
#include "cli/terminal/call_tree_view.h"
#include "cli/terminal/pause_list.h"
#include "cli/terminal/stall_list.h"
#include "cli/terminal/text_table.h"
#include "symbolizer/analysis/reshape.h"
#include "symbolizer/model/recursion.h"

namespace ocs {
namespace {

int report(ReportOptions& options) {
  const View& view = options.view;
  Profile profile = load(options.input, options.view);
  if (!options.annotate.empty()) {
    const Sources sources(profile, view.source_directories, options.input);
    print_own_code(profile, view);
    print_annotated(profile, view, options.annotate, sources, options.limit == 0);
    return 0;
  }
  if (options.stalls && !profile.times_turns) {
    throw Error(
        options.input + " has no turns of an event loop",
        "record a program that runs Lwt or Eio, to a .json.gz file; the history has no turns");
  }
  const Report result = make_report(profile, options);
  nlohmann::json document = options.json ? json_of_report(result, profile, view) : nlohmann::json();
  if (options.tree) {
    if (sample_namer(profile, view) || view.by == By::kLine)
      throw Error("a tree is by function, module, category, component or type", "leave out --by");
    if (!options.json) {
      print_own_code(profile, view);
      if (const auto inferred = show_inferred(profile, view)) print_line(*inferred, Colour::kDim);
    }
    reshape(profile, view);
    shorten_recursion(profile, Recursion::kCollapse);
    if (options.inverted) invert(profile, view.measure);
  }
  if (options.json) {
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
    print_report(result, profile, view);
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
  add_choice(app, "--sort", options.by_total, {{"self", false}, {"total", true}},
             "The order of the rows (default self)");
  add_table_options(app, options);
  annotate->excludes("--json");
}

}  // namespace ocs

// What report, diff and convert share: which samples count, and how they are grouped.
#pragma once

#include <string>
#include <vector>

#include "cli/commands/options.h"
#include "symbolizer/analysis/rows.h"
#include "symbolizer/analysis/selection.h"

namespace ocs {

enum class By {
  kFunction,
  kModule,
  kLine,
  kCategory,
  kComponent,
  kProcess,
  kThread,
  kRun,
  kMarker
};
inline constexpr std::array kByNames = {"function", "module", "line", "category", "component",
                                        "process",  "thread", "run",  "marker"};

constexpr std::size_t kDefaultRows = 25;

struct View {
  Selection selection;
  Measure measure = kCpuTime;
  bool has_measure = false;  // Until it has, the first file chooses.
  By by = By::kFunction;
  std::string rules;  // If it is empty, the built-in rules are used.
};

// Adds the options that fill in `view`, and returns --by.
CLI::Option* add_view(CLI::App& app, View& view, std::initializer_list<By> groupings);

template <typename Options>
void add_table_options(CLI::App& app, Options& options) {
  app.add_option("-n,--limit", options.limit, "Show this many rows, or with 0 all")
      ->check(number_between(0, INT_MAX))
      ->type_name("N");
  app.add_flag("--json", options.json, "Print JSON, with every row");
}

// Returns the selected samples of a file, and warns of whatever limits their meaning.
[[nodiscard]] Profile load(const std::string& path, View& view);

// Returns how `view.by` names the samples, or nothing if it goes by their stacks.
[[nodiscard]] SampleNamer sample_namer(const Profile& profile, const View& view);
// Groups by function if `view.by` does not go by stacks.
[[nodiscard]] Grouping group(const Profile& profile, const View& view);

}  // namespace ocs

// A View holds the options that `report`, `diff` and `convert` share: which samples are selected,
// and how they are grouped.
#pragma once

#include <string>
#include <vector>

#include "cli/commands/options.h"
#include "symbolizer/analysis/components.h"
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
  kMarker,
  kType
};
inline constexpr std::array kByNames = {"function", "module", "line", "category", "component",
                                        "process",  "thread", "run",  "marker",   "type"};

constexpr std::size_t kDefaultRows = 25;

struct View {
  // --from and --to are kept as text, as a time of day means another offset in each file.
  std::string from;
  std::string to;
  Selection selection;
  Measure measure = kCpuTime;
  // `has_measure` is false until --weight, or else the first file loaded, has chosen `measure`.
  bool has_measure = false;
  By by = By::kFunction;
  // `rules` is the path of the --rules file, or empty for the built-in component rules.
  std::string rules;
  std::optional<ComponentRules> component_rules;  // `load` reads them from that file.
  bool mine = false;
  std::vector<std::string> source_directories;
};

// Adds the command-line options that fill in `view`, and returns the --by option.
CLI::Option* add_view(CLI::App& app, View& view, std::initializer_list<By> groupings);

template <typename Options>
void add_table_options(CLI::App& app, Options& options) {
  app.add_option("-n,--limit", options.limit, "Show this many rows, or with 0 all")
      ->check(number_between(0, INT_MAX))
      ->type_name("N");
  app.add_flag("--json", options.json, "Print JSON, with every row");
}

// Reads a profile, keeps the samples that `view` selects, and prints two diagnostics at most.
[[nodiscard]] Profile load(const std::string& path, View& view);

// With --mine, prints what is taken as the program.
void print_own_code(const Profile& profile, const View& view);
// Returns a sentence on how much of the profile has an inferred component, or nothing if none has.
[[nodiscard]] std::optional<std::string> show_inferred(const Profile& profile, const View& view);

// Returns the function that gives a sample's row for --by process, thread, run or marker. For the
// groupings that go by stack, the function is empty.
[[nodiscard]] SampleNamer sample_namer(const Profile& profile, const View& view);
// Groups frames as --by asks, or by function if --by groups samples rather than frames.
[[nodiscard]] Grouping group(const Profile& profile, const View& view);
// Rewrites the stacks as --by and --mine ask, for a call tree or a file. A row that groups samples,
// such as a marker, becomes the root of their stacks.
void reshape(Profile& profile, const View& view);

}  // namespace ocs

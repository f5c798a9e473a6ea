// `ocsampled convert` writes a profile, or a part of it, in another format.
#include <fmt/core.h>

#include "daemon/cli/commands.h"
#include "daemon/cli/view.h"
#include "daemon/linux/log.h"
#include "daemon/linux/sudo_user.h"
#include "symbolizer/base/quantities.h"
#include "symbolizer/formats/profile_file.h"
#include "symbolizer/model/recursion.h"

namespace ocs {
namespace {

struct ConvertOptions {
  std::string input;
  std::string output;
  View view;
  Recursion recursion = Recursion::kKeep;
};

int convert(ConvertOptions& options) {
  const OutputFile file(options.output, sudo_user());
  Profile profile = load(options.input, options.view);
  if (options.view.by != By::kFunction) regroup(profile, group(profile, options.view));
  shorten_recursion(profile, options.recursion);
  const Selection& selection = options.view.selection;
  if (!selection.focus.empty() || !selection.ignore.empty() || selection.from || selection.to)
    drop_unsampled(profile);
  const std::uint64_t bytes = write_profile(profile, options.view.measure, file);
  log::info(
      fmt::format("ocsampled: wrote {} ({})", file.path(), show_bytes(static_cast<double>(bytes))));
  if (!options.view.measure.is_cpu_time() && format_of(file.path()) == FileFormat::kFolded)
    log::info(fmt::format("  its counts are {}, which the format cannot say: ocsampled would read them as samples", options.view.measure.unit_name()));
  return 0;
}

}  // namespace

void add_convert(CLI::App& parent, Action& action) {
  auto [app, options] = add_command(
      parent, "convert", "Write a profile, or a part of it, in another format", action, convert);
  app.add_option("FILE", options.input, "A profile")->required()->type_name("");
  add_output(app, options.output)->required();
  add_view(app, options.view, {By::kFunction, By::kModule, By::kCategory, By::kComponent});
  add_recursion(app, options.recursion);
}

}  // namespace ocs

// `ocsampled open` shows a profile on profiler.firefox.com.
#include "cli/commands/commands.h"
#include "cli/sharing/viewer.h"
#include "symbolizer/formats/profile_file.h"

namespace ocs {
namespace {

int open_profile(const OpenOptions& options) {
  const Profile profile = read_profile(options.input);
  show_profile(profile, options, StopSignals(), 0);
}

}  // namespace

void add_open(CLI::App& parent, Action& action) {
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

}  // namespace ocs

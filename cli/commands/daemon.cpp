// `ocsampled daemon` runs the service.
#include "cli/commands/commands.h"
#include "daemon/linux/requirements.h"
#include "daemon/live/live_host.h"
#include "daemon/service/supervisor.h"

namespace ocs {

static int run_daemon(const ServiceOptions& options) {
  require_usable_system();
  return run_service(options, [](const Settings& settings, const Access& access) {
    return open_live_host(settings, {access});
  });
}

void add_daemon(CLI::App& parent, Action& action) {
  auto [app, options] = add_command(
      parent, "daemon", "Run the service: sample every OCaml process, and keep a history", action,
      run_daemon);
  add_socket(app, options.socket);
  app.add_option("--state-dir", options.state_directory,
                 "Where the history is (default " + options.state_directory + ")")
      ->type_name("DIR");
  app.add_option("--config", options.config,
                 "Settings, read again on SIGHUP (default /etc/ocsampled.json, if it exists)")
      ->type_name("FILE");
}

}  // namespace ocs

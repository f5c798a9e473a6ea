// `ocsampled status` says what the service is doing.
#include <fmt/core.h>

#include "cli/client/client.h"
#include "cli/commands/commands.h"
#include "cli/terminal/text_table.h"
#include "daemon/protocol/request.h"
#include "symbolizer/base/quantities.h"
#include "symbolizer/base/text.h"

namespace ocs {
namespace {

struct StatusOptions {
  std::string socket = kDefaultSocket;
  bool json = false;
};

int status(const StatusOptions& options) {
  const nlohmann::json fields = service_status(options.socket);
  if (options.json) {
    print_line(fields.dump(1));
    return 0;
  }
  const nlohmann::json& history = fields.at("history");
  print_line(fmt::format("service   ocsampled {} is running",
                         printable(fields.at("release").get<std::string>())));
  print_line(
      fmt::format("sampling  at {} Hz{}", fields.at("frequency").get<int>(),
                  fields.at("sampling") == true ? "" : ", but idle: no OCaml program is running"));
  if (history.at("readable") == true) {
    print_line(fmt::format(
        "history   {} since {}; it keeps {:.3g} days or {}", show_bytes(history.at("bytes")),
        show_moment(history.at("start_ms").get<Time>() * kMillisecond),
        history.at("max_age_ms").get<double>() / 86400e3, show_bytes(history.at("max_bytes"))));
  }
  if (history.at("paused").is_string())
    print_line("history   paused: " + printable(history["paused"].get<std::string>()),
               Colour::kRed);
  return 0;
}

}  // namespace

void add_status(CLI::App& parent, Action& action) {
  auto [app, options] =
      add_command(parent, "status", "Say what the service is doing", action, status);
  add_socket(app, options.socket);
  app.add_flag("--json", options.json, "Print JSON");
}

}  // namespace ocs

// The service, and the commands that talk to it.
#pragma once

#include "daemon/cli/options.h"
#include "daemon/commands/doctor.h"
#include "daemon/commands/export.h"
#include "daemon/commands/status.h"
#include "daemon/commands/top.h"
#include "daemon/service/supervisor.h"

namespace ocs::cli {

inline void add_socket(CLI::App& app, std::string& path) {
  app.add_option("--socket", path, fmt::format("The service's socket (default {})", kDefaultSocket))
      ->type_name("PATH");
}

inline void add_daemon(CLI::App& parent, Action& action) {
  auto [app, options] = add_command(
      parent, "daemon", "Run the service: sample every OCaml process, and keep a history", action,
      run_service);
  add_socket(app, options.socket);
  app.add_option("--state-dir", options.state_directory,
                 "Where the history is (default " + options.state_directory + ")")
      ->type_name("DIR");
  app.add_option("--config", options.config,
                 "Settings, read again on SIGHUP (default /etc/ocsampled.json, if it exists)")
      ->type_name("FILE");
}

inline void add_status(CLI::App& parent, Action& action) {
  auto [app, options] =
      add_command(parent, "status", "Say what the service is doing", action, status);
  add_socket(app, options.socket);
  app.add_flag("--json", options.json, "Print JSON");
}

inline void add_export(CLI::App& parent, Action& action) {
  auto [app, options] = add_command(parent, "export", "Write a profile from the service's history",
                                    action, export_history);
  Request& request = options.request;
  const auto moment = [time = read_clock(CLOCK_REALTIME)](const std::string& text) {
    return parse_moment(text, time);
  };
  constexpr const char* kMoment = "a time such as 90s, 1h30m, 14:05 or 2026-03-01T14:05";
  request.since = *moment("10m");
  add_parsed(app, "--since", request.since, moment, kMoment,
             "From this long ago, or this time (default 10m)")
      ->type_name("TIME");
  add_parsed(app, "--until", request.until, moment, kMoment, "Up to this time (default now)")
      ->type_name("TIME");
  add_pids(app, request.pids, "Only these processes");
  add_list(app, "--exe", request.settings.only_programs, "NAME", "Only programs of this name");
  add_output(app, options.output);
  app.add_flag("--open", options.open, "Then show it on profiler.firefox.com");
  add_tracks(app, request.settings.tracks);
  add_socket(app, options.socket);
  app.parse_complete_callback([&request] {
    if (request.since >= std::min(request.until, read_clock(CLOCK_REALTIME)))
      throw CLI::ValidationError("--since", "it must be in the past, and earlier than --until");
  });
}

inline void add_top(CLI::App& parent, Action& action) {
  auto [app, options] = add_command(
      parent, "top", "Watch your OCaml processes and their hottest functions", action, top);
  const auto window = [](const std::string& text) {
    const auto time = parse_duration(text);
    return time >= kSecond && time <= 600 * kSecond ? time : std::nullopt;
  };
  add_parsed(app, "--window", options.window, window, "a time from 1s to 10m",
             "Sum over this long (default 5s)")
      ->type_name("TIME");
  add_socket(app, options.socket);
}

inline void add_doctor(CLI::App& parent, Action& action) {
  auto [app, options] = add_command(
      parent, "doctor", "Check the kernel, your privileges and the service", action, doctor);
  add_socket(app, options.socket);
}

}  // namespace ocs::cli

// The options of a recording, which is what ocsampled does without a command word.
#pragma once

#include <pwd.h>

#include "daemon/cli/options.h"
#include "daemon/commands/record.h"

namespace ocs::cli {

inline std::uint32_t find_user(const std::string& name) {
  if (const passwd* entry = getpwnam(name.c_str())) return entry->pw_uid;
  std::uint32_t id = 0;
  if (!CLI::detail::lexical_cast(name, id))
    throw CLI::ValidationError("--user", "there is no user named " + name);
  return id;
}

inline void add_recording(CLI::App& app, RecordOptions& options) {
  Settings& settings = options.settings;
  add_pids(app, options.pids, "Attach to these OCaml processes and their descendants");
  auto* all =
      app.add_flag("--all", settings.all, "Sample every native OCaml process, now or later");
  add_list(app, "--exe", settings.only_programs, "NAME", "With --all: only programs of this name")
      ->needs(all);
  app.add_option_function<std::string>(
         "--user", [&](const std::string& name) { settings.only_user = find_user(name); },
         "With --all: only this user's processes")
      ->needs(all)
      ->type_name("NAME");

  add_output(app, options.output);
  app.add_flag("--open", options.open, "Then show it on profiler.firefox.com");
  app.add_flag("--alloc", settings.allocations, "Also sample allocation and promotion");
  app.add_option("-F,--frequency", settings.frequency, "Samples a second of CPU time (default 999)")
      ->check(number_between(1, 20000))
      ->type_name("HZ");
  app.add_option("-d,--duration", options.seconds, "Stop sampling after this long")
      ->check(number_between(0.001, 1e9))
      ->type_name("SECONDS");
  app.add_option("--max-overhead", settings.max_overhead_percent,
                 "Thin deep stacks to stay within this (default 2)")
      ->check(number_between(0.01, 100))
      ->type_name("PERCENT");
  add_recursion(app, settings.recursion);
  add_tracks(app, settings.tracks);
  app.add_option("--socket", options.socket, "Record through the service at this socket")
      ->type_name("PATH");
  app.add_option("--stats", options.statistics, "Write the run's figures as JSON")
      ->type_name("FILE");
  add_list(app, "--debug-dir", settings.debug_directories, "DIR",
           "Look here for debug files, before /usr/lib/debug");
  app.add_option("--buffer-size", settings.ring_kib,
                 "The buffer for samples (default 4096 or more)")
      ->check(number_between(4, 1 << 20))
      ->type_name("KIB");
  app.add_option("--table-size", settings.table_kib,
                 "The memory for unwind tables (default and most: 16384)")
      ->check(number_between(4, settings.table_kib))
      ->type_name("KIB");
}

inline void check_usage(const RecordOptions& options) {
  const std::array modes = {!options.pids.empty(), !options.command.empty(), options.settings.all};
  if (std::ranges::count(modes, true) != 1) {
    throw CLI::ValidationError("say what to profile with one of -- COMMAND, --pid PID and --all");
  }
  if (options.output == options.statistics && !options.output.starts_with("/dev/")) {
    throw CLI::ValidationError("--stats", "the profile goes to the same file");
  }
}

}  // namespace ocs::cli

#include "cli/commands/record.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <pwd.h>

#include "cli/client/client.h"
#include "cli/client/through_service.h"
#include "cli/commands/target.h"
#include "cli/sharing/viewer.h"
#include "daemon/drivers/record.h"
#include "daemon/files/missing_names.h"
#include "daemon/linux/requirements.h"
#include "daemon/linux/sudo_user.h"
#include "daemon/live/live_host.h"

namespace ocs {
namespace {

// Exactly one of `pids`, `command` and `settings.all` says what to record.
struct RecordOptions {
  std::vector<Pid> pids;
  std::vector<std::string> command;
  Settings settings;
  std::optional<double> seconds;
  SaveOptions save;
  // If --socket is not given, the service is used only when this process lacks privilege.
  std::string socket;
  bool open = false;
};

Job job_of(const RecordOptions& options) {
  if (options.settings.all) return {{}, "all OCaml processes", ""};
  if (options.command.empty()) {
    const Pid pid = options.pids.front();
    return {{options.pids},
            fmt::format("{} ({})", proc::name(pid), fmt::join(options.pids, ", ")),
            command_line(proc::read(pid, "cmdline"))};
  }
  std::string arguments;
  for (const std::string& argument : options.command) arguments += argument + '\0';
  return {{}, std::string(base_name(options.command.front())), command_line(arguments)};
}

int record_job(const RecordOptions& options, const Recorder& recorder) {
  const Settings& settings = options.settings;
  const std::optional<UserIds> user = sudo_user();
  std::vector<ProcessHandle> processes;
  std::ranges::transform(options.pids, std::back_inserter(processes), find_target);
  const std::string socket = choose_socket(options.socket);
  if (socket.empty()) require_usable_system();
  const RecordingFiles files(options.save, user);
  for (const Pid pid : options.pids) require_native_ocaml(pid, settings.parser_timeout);

  Job job = job_of(options);
  const StopSignals signals;
  std::optional<Child> child;
  if (!options.command.empty()) {
    child.emplace(options.command, user, signals.original_mask(), options.save.output.path == "-");
    job.target = {.child = child->pid(), .program = child->path()};
    processes.emplace_back(child->pid());
  }
  JobControl control(job, std::move(processes), child ? &*child : nullptr, signals,
                     settings.frequency, options.seconds);
  Recording recording = socket.empty() ? recorder(settings, job, control)
                                       : record_through(socket, settings, job.target, control);
  control.hide_progress();
  add_missing_names(recording.batch, !socket.empty());
  const Profile profile = files.save(std::move(recording), job, settings.recursion);

  const int status = control.exit_status();
  if (options.open) show_profile(profile, {.input = options.save.output.path}, signals, status);
  return status;
}

std::uint32_t find_user(const std::string& name) {
  if (const passwd* entry = getpwnam(name.c_str())) return entry->pw_uid;
  std::uint32_t id = 0;
  if (!CLI::detail::lexical_cast(name, id))
    throw CLI::ValidationError("--user", "there is no user named " + name);
  return id;
}

void check_usage(const RecordOptions& options) {
  const std::array modes = {!options.pids.empty(), !options.command.empty(), options.settings.all};
  if (std::ranges::count(modes, true) != 1) {
    throw CLI::ValidationError("say what to profile with one of -- COMMAND, --pid PID and --all");
  }
  if (options.save.output.path == options.save.statistics &&
      !options.save.statistics.starts_with("/dev/")) {
    throw CLI::ValidationError("--stats", "the profile goes to the same file");
  }
}

}  // namespace

Recording record_live(const Settings& settings, const Job& job, RecordingControl& control) {
  return record(*open_live_host(settings, {Access::of_self()}), settings, job.target, control);
}

void add_save_options(CLI::App& app, SaveOptions& options) {
  add_output(app, options.output);
  add_tracks(app, options.tracks);
  app.add_option("--stats", options.statistics, "Write the run's statistics as JSON")
      ->type_name("FILE");
}

void add_recording(CLI::App& app, Action& action, std::vector<std::string> command,
                   Recorder recorder) {
  const auto owned = std::make_shared<RecordOptions>();
  RecordOptions& options = *owned;
  options.command = std::move(command);
  action = [owned, recorder = std::move(recorder)] { return record_job(*owned, recorder); };
  app.parse_complete_callback([&app, owned] {
    if (app.get_subcommands().empty()) check_usage(*owned);
  });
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

  add_save_options(app, options.save);
  app.add_flag("--open", options.open, "Then show it on profiler.firefox.com");
  for (const SeriesId id : kSeriesIds) {
    if (const Series& series = kSeries[id]; series.option != nullptr)
      app.add_flag(std::string("--") + series.option, settings.series[id], series.help);
  }
  app.add_flag("--pause", settings.pause, "Let --alloc hold a running process for over 100 ms")
      ->needs("--alloc");
  app.add_flag("--mark-output", settings.marks_output, "Make each line of output a marker");
  app.add_option("-F,--frequency", settings.frequency, "Samples a second of CPU time (default 999)")
      ->check(number_between(1, 20000))
      ->type_name("HZ");
  app.add_option("-d,--duration", options.seconds, "Stop sampling after this long")
      ->check(number_between(0.001, 1e9))
      ->type_name("SECONDS");
  app.add_option("--max-overhead", settings.max_overhead_percent,
                 "Subsample deep stacks to stay within this (default 2)")
      ->check(number_between(0.01, 100))
      ->type_name("PERCENT");
  add_recursion(app, settings.recursion)->each([&options](const std::string&) {
    options.save.output.picture.recursion = true;
  });
  app.add_option("--socket", options.socket, "Record through the service at this socket")
      ->type_name("PATH");
  add_list(app, "--debug-dir", settings.debug_directories, "DIR",
           "Look here for debug files, before /usr/lib/debug");
  app.add_option("--buffer-size", settings.ring_kib,
                 "The buffer for samples (default 4096 or more)")
      ->check(number_between(4, 1 << 20))
      ->type_name("KIB");
  app.add_option("--table-size", settings.table_kib,
                 fmt::format("The most memory for unwind tables (default and most: {})",
                             settings.table_kib))
      ->check(number_between(4, settings.table_kib))
      ->type_name("KIB");
}

}  // namespace ocs

// Records a profile, which is what ocsampled does without a command word.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <pwd.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/client/coq_sources.h"
#include "cli/client/remote_session.h"
#include "cli/commands/commands.h"
#include "cli/commands/ending_caveats.h"
#include "cli/commands/target.h"
#include "cli/sharing/viewer.h"
#include "cli/terminal/progress.h"
#include "cli/terminal/summary.h"
#include "daemon/code/missing_names.h"
#include "daemon/linux/child.h"
#include "daemon/linux/proc.h"
#include "daemon/linux/requirements.h"
#include "daemon/linux/signals.h"
#include "daemon/linux/sudo_user.h"
#include "daemon/log/log.h"
#include "daemon/model/build_profile.h"
#include "daemon/model/settings.h"
#include "symbolizer/base/text.h"
#include "symbolizer/formats/profile_file.h"

namespace ocs {
namespace {

// One of `pids`, `command` and `settings.all` says what to record.
struct RecordOptions {
  std::vector<Pid> pids;
  std::vector<std::string> command;
  Settings settings;
  std::optional<double> seconds;
  Output output{"profile.json.gz"};
  std::string statistics;
  std::string socket;  // Without this, the service is used only for lack of privilege.
  bool open = false;
};

// What ends a recording, besides its duration.
class Ending {
 public:
  // A command that shares our terminal gets Ctrl-C too, and decides what it means: coqtop goes on.
  Ending(const StopSignals& signals, std::vector<Fd> exits, bool runs_command)
      : signals_(signals),
        exits_(std::move(exits)),
        has_targets_(!exits_.empty()),
        runs_command_(runs_command) {}

  [[nodiscard]] std::vector<int> fds() const {
    std::vector<int> all = {signals_.fd()};
    for (const Fd& exit : exits_) all.push_back(exit.get());
    return all;
  }

  [[nodiscard]] bool reached() {
    while (const auto signal = signals_.take()) {
      if (!(runs_command_ && signal->from_keyboard)) signal_ = signal->number;
    }
    return targets_exited() || signal_ != 0;
  }

  [[nodiscard]] bool targets_exited() {
    std::erase_if(exits_, [](const Fd& exit) {
      pollfd watched{exit.get(), POLLIN, 0};
      return poll(&watched, 1, 0) > 0;
    });
    return has_targets_ && exits_.empty();
  }

  void wait() {
    while (!reached()) wait_for_input(fds(), kForever);
  }

  [[nodiscard]] int signal() const { return signal_; }

 private:
  const StopSignals& signals_;
  std::vector<Fd> exits_;
  bool has_targets_;
  bool runs_command_;
  int signal_ = 0;
};

struct Subject {
  std::string title;
  std::string command;
};

Subject describe(const RecordOptions& options) {
  if (options.settings.all) return {"all OCaml processes", ""};
  if (options.command.empty()) {
    const Pid pid = options.pids.front();
    return {fmt::format("{} ({})", proc::name(pid), fmt::join(options.pids, ", ")),
            command_line(proc::read(pid, "cmdline"))};
  }
  std::string arguments;
  for (const std::string& argument : options.command) arguments += argument + '\0';
  return {std::string(base_name(options.command.front())), command_line(arguments)};
}

void sample(RecordingSource& session, Ending& ending, std::optional<double> seconds,
            CoqSources& coq_sources) {
  const Time start = now();
  const Time deadline = seconds ? start + static_cast<Time>(*seconds * kSecond) : kForever;
  ProgressLine progress;
  while (!ending.reached() && now() < deadline && session.work(ending.fds(), deadline)) {
    for (const Pid pid : session.take_coq_processes()) coq_sources.read(pid);
    if (!progress.due()) continue;
    const Tally& tally = session.tally();
    progress.show(fmt::format("ocsampled: {:.1f} s, {} samples, {} incomplete, deepest stack {}",
                              static_cast<double>(now() - start) / kSecond, tally.samples,
                              tally.incomplete(), tally.max_depth));
  }
}

void write_recording(const Profile& profile, const Statistics& statistics, const OutputFile& file,
                     const Output& output = {}) {
  print_summary(profile, statistics, file.path(), write_profile(profile, kCpuTime, file, output));
}

// A recording cannot be made again, so if its file fails after all, it goes somewhere else.
void save(const Profile& profile, const Statistics& statistics, const OutputFile& file,
          const Output& output, std::optional<Owner> owner) {
  try {
    write_recording(profile, statistics, file, output);
  } catch (const Error& failure) {
    std::error_code ignored;
    const auto spare = std::filesystem::temp_directory_path(ignored) /
                       fmt::format("ocsampled-{}.json.gz", read_clock(CLOCK_REALTIME));
    try {
      write_recording(profile, statistics, OutputFile(spare, owner));
    } catch (const Error&) {
      throw failure;
    }
    throw Error(failure.what(), "the profile is in " + spare.string() + " instead");
  }
}

int wait_for(const Child& child, Ending& ending, const Subject& subject) {
  ending.wait();
  if (ending.targets_exited()) return child.wait();
  log::info(
      fmt::format("ocsampled: {} is still running, as process {}", subject.title, child.pid()));
  return 128 + ending.signal();
}

int record(const RecordOptions& options) {
  const std::optional<Owner> user = sudo_user();
  std::vector<Fd> exits;
  exits.reserve(options.pids.size());
  for (const Pid pid : options.pids) exits.push_back(find_target(pid));
  const std::string socket = choose_socket(options.socket);
  if (socket.empty()) require_usable_system();
  const OutputFile profile_file(options.output.path, user);
  std::optional<OutputFile> statistics_file;
  if (!options.statistics.empty()) statistics_file.emplace(options.statistics, user);
  for (const Pid pid : options.pids) require_native_ocaml(pid, options.settings.parser_timeout);
  const Subject subject = describe(options);

  const StopSignals signals;
  std::optional<Child> child;
  if (!options.command.empty()) {
    child.emplace(options.command, user, signals.original_mask(), options.output.path == "-");
    exits.push_back(watch_exit(child->pid()));
  }
  Ending ending(signals, std::move(exits), child.has_value());
  // This comes after the fork, so that the command keeps the original limits.
  raise_own_limits();

  auto session = open_session(socket, options.settings, child ? child->path() : "");
  if (child) {
    session->follow_command(child->pid());
  } else if (options.settings.all) {
    session->follow_all();
  } else {
    session->follow_running(options.pids);
  }
  session->start();
  log::info(fmt::format("ocsampled: sampling {} at {} Hz{}", subject.title,
                        options.settings.frequency, child ? "" : "; stop with Ctrl-C"));
  if (child) child->release();
  CoqSources coq_sources;
  sample(*session, ending, options.seconds, coq_sources);
  const bool targets_exited = ending.targets_exited();

  Recording recording = session->finish();
  for (const Pid pid : session->take_coq_processes()) coq_sources.read(pid);
  session.reset();
  coq_sources.name_markers(recording.batch);
  const Statistics& statistics = recording.statistics;
  add_missing_names(recording.batch, !socket.empty());
  Profile profile = build_profile(std::move(recording.batch), options.settings);
  profile.title = printable(subject.title);
  profile.command = printable(subject.command);
  add_ending_caveats(profile, statistics, child ? std::vector{child->pid()} : options.pids,
                     targets_exited);
  save(profile, statistics, profile_file, options.output, user);
  if (statistics_file)
    statistics_file->write([&](const Sink& sink) { sink(to_json(statistics).dump(2) + "\n"); });

  const int status = child ? wait_for(*child, ending, subject) : 0;
  if (options.open) show_profile(profile, {.input = options.output.path}, signals, status);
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
  if (options.output.path == options.statistics && !options.statistics.starts_with("/dev/")) {
    throw CLI::ValidationError("--stats", "the profile goes to the same file");
  }
}

}  // namespace

void add_recording(CLI::App& app, Action& action, std::vector<std::string> command) {
  const auto owned = std::make_shared<RecordOptions>();
  RecordOptions& options = *owned;
  options.command = std::move(command);
  action = [owned] { return record(*owned); };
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

  add_output(app, options.output);
  app.add_flag("--open", options.open, "Then show it on profiler.firefox.com");
  app.add_flag("--alloc", settings.series[SeriesId::kAllocation],
               "Also sample allocation and promotion");
  app.add_flag("--wall", settings.series[SeriesId::kWait], "Also sample time off the CPU");
  app.add_flag("--mark-output", settings.marks_output, "Make each line of output a marker");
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
                 fmt::format("The most memory for unwind tables (default and most: {})",
                             settings.table_kib))
      ->check(number_between(4, settings.table_kib))
      ->type_name("KIB");
}

}  // namespace ocs

#include "daemon/commands/record.h"

#include <fmt/format.h>
#include <poll.h>

#include <filesystem>

#include "daemon/capture/recorder.h"
#include "daemon/client/remote_recorder.h"
#include "daemon/commands/ending_caveats.h"
#include "daemon/commands/open.h"
#include "daemon/commands/target.h"
#include "daemon/system/child.h"
#include "daemon/system/invoker.h"
#include "daemon/system/requirements.h"
#include "daemon/system/signals.h"
#include "daemon/terminal/log.h"
#include "daemon/terminal/progress.h"
#include "daemon/terminal/summary.h"
#include "symbolizer/base/text.h"
#include "symbolizer/formats/profile_file.h"

namespace ocs {
namespace {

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
            proc::command_line(proc::read(pid, "cmdline"))};
  }
  std::string arguments;
  for (const std::string& argument : options.command) arguments += argument + '\0';
  return {std::string(base_name(options.command.front())), proc::command_line(arguments)};
}

void sample(RecordingSource& recorder, Ending& ending, std::optional<double> seconds) {
  const Time start = now();
  const Time deadline = seconds ? start + static_cast<Time>(*seconds * kSecond) : kForever;
  ProgressLine progress;
  while (!ending.reached() && now() < deadline && recorder.work(ending.fds(), deadline)) {
    if (!progress.due()) continue;
    const Tally& tally = recorder.tally();
    progress.show(fmt::format("ocsampled: {:.1f} s, {} samples, {} incomplete, deepest stack {}",
                              static_cast<double>(now() - start) / kSecond, tally.samples,
                              tally.incomplete(), tally.max_depth));
  }
}

void write_recording(const Recording& recording, const OutputFile& file) {
  print_summary(recording, file.path(), write_profile(recording.profile, Measure::kTime, file));
}

// A recording cannot be made again, so if its file fails after all, it goes somewhere else.
void save(const Recording& recording, const OutputFile& file, std::optional<Owner> owner) {
  try {
    write_recording(recording, file);
  } catch (const Error& failure) {
    std::error_code ignored;
    const auto spare = std::filesystem::temp_directory_path(ignored) /
                       fmt::format("ocsampled-{}.json.gz", read_clock(CLOCK_REALTIME));
    try {
      write_recording(recording, OutputFile(spare, owner));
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

}  // namespace

int record(const RecordOptions& options) {
  const std::optional<Owner> invoker = sudo_invoker();
  std::vector<Fd> exits;
  exits.reserve(options.pids.size());
  for (const Pid pid : options.pids) exits.push_back(find_target(pid));
  std::string socket = options.socket;
  if (socket.empty() && !has_privileges() && access(kDefaultSocket, F_OK) == 0)
    socket = kDefaultSocket;
  if (socket.empty()) require_usable_system();
  const OutputFile profile_file(options.output, invoker);
  std::optional<OutputFile> statistics_file;
  if (!options.statistics.empty()) statistics_file.emplace(options.statistics, invoker);
  for (const Pid pid : options.pids) require_native_ocaml(pid, options.settings.parser_patience);
  const Subject subject = describe(options);

  const StopSignals signals;
  std::optional<Child> child;
  if (!options.command.empty()) {
    child.emplace(options.command, invoker, signals.original_mask());
    exits.push_back(watch_exit(child->pid()));
  }
  Ending ending(signals, std::move(exits), child.has_value());
  // After the command is forked, so that it inherits none of them.
  raise_own_limits();

  std::unique_ptr<RecordingSource> recorder;
  if (socket.empty()) {
    recorder = std::make_unique<Recorder>(options.settings, child ? child->path() : "");
  } else {
    recorder = std::make_unique<RemoteRecorder>(socket, options.settings);
  }
  if (child) {
    recorder->follow_command(child->pid());
  } else if (options.settings.all) {
    recorder->follow_all();
  } else {
    recorder->follow_running(options.pids);
  }
  recorder->start();
  log::info(fmt::format("ocsampled: sampling {} at {} Hz{}", subject.title,
                        options.settings.frequency, child ? "" : "; stop with Ctrl-C"));
  if (child) child->release();
  sample(*recorder, ending, options.seconds);
  const bool targets_exited = ending.targets_exited();

  Recording recording = recorder->finish();
  recorder.reset();
  recording.profile.title = printable(subject.title);
  recording.profile.command = printable(subject.command);
  add_ending_caveats(recording, child ? std::vector{child->pid()} : options.pids, targets_exited);
  save(recording, profile_file, invoker);
  if (statistics_file)
    statistics_file->write(
        [&](const Sink& sink) { sink(to_json(recording.statistics).dump(2) + "\n"); });

  const int status = child ? wait_for(*child, ending, subject) : 0;
  if (options.open) show_profile(recording.profile, {.input = options.output}, signals, status);
  return status;
}

}  // namespace ocs

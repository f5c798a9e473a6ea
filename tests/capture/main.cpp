// The tests' `capture` tool is ocsampled with a Host that saves or replays all its input.
//
// - `capture save FILE ARGUMENT...` runs `ocsampled ARGUMENT...`: a recording, or the daemon.
// - `capture replay FILE [OPTION...]` writes the recording again, with -o, --stats and --tracks.
// - `capture reparse FILE [OPTION...]` replays too, but has real parsers read the files again.
// - `capture replay FILE daemon OPTION...` runs the service on what the daemon's sampler saw.
// - `capture name PROGRAM OUTPUT` writes a profile that has all of a program's code.
//
// A capture holds copies of stacks and kernel addresses, so ocsampled itself cannot write one.
#include "cli/commands/command_line.h"
#include "cli/commands/record.h"
#include "daemon/drivers/record.h"
#include "daemon/live/live_host.h"
#include "daemon/log/log.h"
#include "daemon/service/supervisor.h"
#include "tests/capture/capture_host.h"
#include "tests/capture/fields.h"
#include "tests/capture/name_code.h"

namespace ocs::capture {
namespace {

// A Header holds what a replay needs from the command line that made the capture.
struct Header {
  Settings settings;
  Job job;
};

void transfer(auto& wire, Header& m) {
  Settings& s = m.settings;
  wire(m.job, s.frequency, s.max_overhead_percent, s.marks_output, s.recursion, s.all,
       s.only_programs, s.only_user, s.table_kib);
  // A capture stores its series by name, so that it stays valid when a series is added.
  std::vector<std::string> names;
  for (const SeriesId id : kSeriesIds) {
    if (s.series[id] && id != SeriesId::kCpu) names.emplace_back(kSeries[id].name);
  }
  wire(names);
  for (const SeriesId id : kSeriesIds)
    s.series[id] |= std::ranges::count(names, kSeries[id].name) != 0;
}

// A TapedControl notes on the tape when the `real` control ends the recording. If `real` is null,
// it ends the replay at the noted moment.
class TapedControl final : public RecordingControl {
 public:
  TapedControl(RecordingControl* real, Tape& tape) : real_(real), tape_(tape) {}

  void on_start() override {
    if (real_ != nullptr) real_->on_start();
  }
  void on_coq_process(Pid pid) override {
    if (real_ != nullptr) real_->on_coq_process(pid);
  }
  bool should_continue(const Progress& progress) override {
    if (real_ == nullptr)
      return tape_.take_events(question_of("stop")).empty() && !tape_.has_ended();
    if (real_->should_continue(progress)) return true;
    tape_.add(question_of("stop"), "");
    return false;
  }
  [[nodiscard]] std::vector<int> fds() const override {
    return real_ != nullptr ? real_->fds() : std::vector<int>();
  }
  [[nodiscard]] Time deadline() const override {
    return real_ != nullptr ? real_->deadline() : kForever;
  }

 private:
  RecordingControl* real_;
  Tape& tape_;
};

int save_recording(const std::string& path, std::span<char*> arguments) {
  return run_command_line(
      arguments, [&](const Settings& settings, const Job& job, RecordingControl& real) {
        const auto tape = std::make_shared<Tape>();
        TapedControl control(&real, *tape);
        Recording recording =
            record(*make_capturing_host(open_live_host(settings, {Access::of_self()}), tape),
                   settings, job.target, control);
        Header header{settings, job};
        tape->add(question_of("header"), encode_message(header));
        tape->save(path);
        return recording;
      });
}

int replay_recording(bool reparses, const std::string& path, std::span<char*> arguments) {
  SaveOptions options;
  CLI::App app;
  add_save_options(app, options);
  app.parse(static_cast<int>(arguments.size()), arguments.data());
  const auto tape = std::make_shared<Tape>(path);
  const std::string* stored = tape->last_answer(question_of("header"));
  if (stored == nullptr) throw Error(path + " is not the capture of a recording");
  const auto [settings, job] = decode_message<Header>(*stored);
  TapedControl control(nullptr, *tape);
  const RecordingFiles files(options, std::nullopt);
  const auto host = reparses ? make_reparsing_host(tape) : make_replaying_host(tape);
  files.save(record(*host, settings, job.target, control), job, settings.recursion);
  return 0;
}

// Runs the service, to save or replay a capture. The service's sampler is a child process, so that
// child saves the tape, when it destroys its Host.
int run_daemon(bool replays, const std::string& path, std::span<char*> arguments) {
  ServiceOptions options;
  CLI::App app;
  app.add_option("--socket", options.socket);
  app.add_option("--state-dir", options.state_directory);
  app.add_option("--config", options.config);
  Time ago = 0;
  app.add_option("--ago", ago);
  app.parse(static_cast<int>(arguments.size()), arguments.data());
  return run_service(options, [&](const Settings& settings, const Access& access) {
    if (replays) return make_replaying_host(std::make_shared<Tape>(path), ago * kSecond);
    const auto save = [path](Tape* tape) { std::unique_ptr<Tape>(tape)->save(path); };
    return make_capturing_host(open_live_host(settings, {access}), {new Tape, save});
  });
}

int run(std::span<char*> arguments) {
  const std::string_view mode = arguments.size() < 3 ? "" : arguments[1];
  if (mode == "name" && arguments.size() == 4) {
    std::ignore = write_profile(name_code(arguments[2]), kCpuTime,
                                OutputFile(arguments[3], std::nullopt), {});
    return 0;
  }
  // ocsampled starts its helper processes by running its own executable again.
  if (mode != "save" && mode != "replay" && mode != "reparse") return run_command_line(arguments);
  const std::string path = arguments[2];
  const bool is_daemon = arguments.size() > 3 && std::string_view(arguments[3]) == "daemon";
  if (mode == "save" && !is_daemon) return save_recording(path, arguments.subspan(2));
  log::start(false);
  return is_daemon ? run_daemon(mode == "replay", path, arguments.subspan(3))
                   : replay_recording(mode == "reparse", path, arguments.subspan(2));
}

}  // namespace
}  // namespace ocs::capture

int main(int count, char** arguments) {
  ocs::exit_at_once(ocs::log::exit_status_of([&] {
    return ocs::capture::run({arguments, static_cast<std::size_t>(count)});
  }));
}

// A job is the work that the user asked to record: a command, some processes, or everything.
#pragma once

#include "cli/client/coq_sources.h"
#include "cli/terminal/progress.h"
#include "daemon/linux/child.h"
#include "daemon/linux/process_handle.h"
#include "daemon/linux/signals.h"
#include "daemon/model/recording.h"
#include "daemon/model/settings.h"

namespace ocs {

// A Job holds the facts that a profile needs from the command line rather than from sampling.
struct Job {
  Target target;
  std::string title;
  std::string command;
  // `has_exited` is true if the recording ended because the command or all --pid targets exited.
  bool has_exited = false;
  std::vector<CoqSource> coq_sources{};
};

// A JobControl starts the command to profile, shows progress, and ends the recording when the job
// exits, on a signal, or after --duration.
class JobControl final : public RecordingControl {
 public:
  JobControl(Job& job, std::vector<ProcessHandle> processes, Child* child,
             const StopSignals& signals, std::optional<std::uint32_t> frequency,
             std::optional<double> seconds)
      : job_(job),
        processes_(std::move(processes)),
        child_(child),
        signals_(signals),
        frequency_(frequency),
        seconds_(seconds) {}

  void on_start() override;
  void on_coq_process(Pid pid) override { job_.coq_sources.push_back(read_coq_source(pid)); }
  [[nodiscard]] bool should_continue(const Progress& progress) override;
  [[nodiscard]] std::vector<int> fds() const override;
  [[nodiscard]] Time deadline() const override { return deadline_; }

  // Erases the progress line, which would stay on screen if the service ended the recording.
  void hide_progress() { progress_line_.reset(); }
  // Waits for the profiled command if it outlived the recording, and returns our exit status.
  [[nodiscard]] int exit_status();

 private:
  [[nodiscard]] bool has_ended();

  Job& job_;
  // `processes_` holds the command or the --pid targets that still run, without descendants.
  std::vector<ProcessHandle> processes_;
  const bool has_processes_ = !processes_.empty();
  Child* child_;
  const StopSignals& signals_;
  std::optional<std::uint32_t> frequency_;  // A job that is not sampled shows no progress.
  std::optional<double> seconds_;
  std::optional<ProgressLine> progress_line_;
  Time start_ = 0;
  Time deadline_ = kForever;
  int signal_ = 0;
};

}  // namespace ocs

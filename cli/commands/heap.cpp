// `ocsampled heap` takes a snapshot of the heap of a process, a command or a core file.
#include <sys/socket.h>

#include <future>

#include "cli/client/client.h"
#include "cli/client/through_service.h"
#include "cli/commands/commands.h"
#include "cli/commands/job.h"
#include "cli/commands/record.h"
#include "cli/commands/target.h"
#include "cli/terminal/heap_summary.h"
#include "cli/types/advice.h"
#include "cli/types/file_server.h"
#include "daemon/linux/requirements.h"
#include "daemon/linux/sudo_user.h"
#include "daemon/model/build_profile.h"
#include "daemon/snapshot/take_snapshot.h"
#include "daemon/snapshot/tracees.h"
#include "symbolizer/base/text.h"

namespace ocs {
namespace {

// Exactly one of `pid`, `command` and `core` says whose heap to read.
struct HeapOptions {
  Pid pid = 0;
  std::vector<std::string> command;
  std::string core;
  SnapshotMoment moment = SnapshotMoment::kPeak;
  bool pause = false;
  bool marks_output = false;
  Measure measure = kRetainedBytes;
  Output output{"heap.json.gz"};
  std::string socket;
  std::vector<std::string> type_directories;
};

void save_snapshot(SnapshotResult snapshot, const OutputFile& file, const HeapOptions& options) {
  const HeapSummary summary = snapshot.summary;
  const Profile profile = profile_of_snapshot(std::move(snapshot));
  print_heap_summary(profile, summary, file.path(),
                     write_profile(profile, options.measure, file, options.output),
                     advise_on_types(summary.types, summary.reached_bytes));
}

// Gives the snapshot the marker of its moment, from a recording of the same run. Coq prints a
// sentence once that has ended, so one that was cut short is known only by the one before it.
void add_marker(SnapshotResult& snapshot, const Batch& recorded) {
  RecordedProcess& process = *snapshot.batch.processes.at(0).process;
  const Time time = snapshot.batch.start + snapshot.batch.unix_offset - recorded.unix_offset;
  std::string text;
  for (const SampledProcess& sampled : recorded.processes) {
    for (const OutputMarker& marker : sampled.process->markers) {
      if (sampled.process->pid == process.pid && marker.start <= time)
        text = time <= marker.end ? marker.text : "after " + marker.text;
    }
  }
  if (!text.empty()) process.markers.push_back({{snapshot.batch.start, snapshot.batch.end, text}});
}

// Runs the command to its end. Its output is marked by a recording, at the lowest rate.
Batch run_job(const HeapOptions& options, const std::string& socket, const Job& job,
              JobControl& control) {
  if (options.marks_output) {
    Settings settings;
    settings.frequency = 1;
    settings.marks_output = true;
    return (socket.empty() ? record_live(settings, job, control)
                           : record_through(socket, settings, job.target, control))
        .batch;
  }
  for (control.on_start(); control.should_continue({});) wait_for_input(control.fds(), kForever);
  return {};
}

int snapshot_job(const HeapOptions& options, const std::string& socket, const OutputFile& file) {
  if (options.marks_output && socket.empty()) require_usable_system();
  const StopSignals signals;
  Child child(options.command, sudo_user(), signals.original_mask(), options.output.path == "-");
  raise_file_limit();
  Tracees::block_child_signal();
  std::optional<SuspensionGuard> guard;
  if (socket.empty()) guard.emplace();
  Job job{{.child = child.pid(), .program = child.path()},
          printable(base_name(options.command.front())),
          {}};

  // Another thread takes the snapshots. It sends a byte on the socket pair once it has attached,
  // and stops following the command once our end closes.
  std::future<SnapshotResult> result;
  auto [ours, theirs] = socket_pair(SOCK_STREAM);
  result = std::async(std::launch::async, [&, end = std::move(theirs)]() mutable {
    const Channel channel(std::move(end));
    const auto on_attach = [&] { channel.send("+", kForever); };
    const Access access = Access::of_self();
    const auto serve = type_file_server(options.type_directories, 0);
    return socket.empty()
               ? snapshot_command(ProcessHandle(child.pid()), options.moment, options.pause,
                                  {access, serve}, on_attach, channel.fd())
               : take_snapshot_through(socket, {0, child.pid(), options.pause, options.moment},
                                       serve, on_attach, channel.fd());
  });
  if (char attached = 0; read(ours.get(), &attached, 1) != 1) std::ignore = result.get();
  std::vector<ProcessHandle> processes;
  processes.emplace_back(child.pid());
  JobControl control(job, std::move(processes), &child, signals, std::nullopt, std::nullopt);
  Batch recorded = run_job(options, socket, job, control);
  ours = Fd();

  SnapshotResult snapshot = result.get();
  name_coq_markers(recorded, job.coq_sources);
  add_marker(snapshot, recorded);
  save_snapshot(std::move(snapshot), file, options);
  return control.exit_status();
}

int snapshot_heap(const HeapOptions& options) {
  const std::optional<ProcessHandle> process =
      options.pid == 0 ? std::nullopt : std::optional(find_target(options.pid));
  const OutputFile file(options.output.path, sudo_user());
  const std::string socket = choose_socket(options.socket);
  if (!options.command.empty()) return snapshot_job(options, socket, file);
  raise_file_limit();
  const Access access = Access::of_self();
  const SnapshotContext context{access, type_file_server(options.type_directories, options.pid)};
  save_snapshot(!process         ? snapshot_core(options.core, context)
                : socket.empty() ? snapshot_process(*process, options.pause, context)
                                 : take_snapshot_through(socket, {0, options.pid, options.pause},
                                                         context.serve_type_files),
                file, options);
  return 0;
}

}  // namespace

void add_heap(CLI::App& parent, Action& action, std::vector<std::string> command) {
  auto [app, options] = add_command(parent, "heap", "Find what fills a heap, and what holds it",
                                    action, snapshot_heap);
  options.command = std::move(command);
  const CLI::Option* pid = add_pid(app, options.pid);
  const CLI::Option* core =
      app.add_option("--core", options.core, "A core file")->type_name("FILE");
  const CLI::Option* at =
      add_choice(app, "--at", options.moment,
                 {{"peak", SnapshotMoment::kPeak}, {"exit", SnapshotMoment::kExit}},
                 "With -- COMMAND: when to take the snapshot (default peak)");
  app.add_flag("--mark-output", options.marks_output,
               "With -- COMMAND: name the line of output, or the Coq sentence, of that moment");
  app.add_flag("--pause", options.pause, "Allow a hold of over 2 s");
  add_list(app, "--types", options.type_directories, "DIR", "Also look here for .cmt files")
      ->check(CLI::ExistingDirectory.description(""));
  add_output(app, options.output);
  std::map<std::string, Measure> measures;
  for (const Measure& measure : kMeasures) {
    if (kSeries[measure.series].is_snapshot) measures.emplace(measure.name, measure);
  }
  add_choice(app, "--weight", options.measure, measures,
             "What an .svg or .folded file shows (default retained)");
  add_socket(app, options.socket);
  app.footer(
      "Examples:\n"
      "  sudo ocsampled heap --pid 4121\n"
      "  sudo ocsampled heap --mark-output -- coqc -time Big.v\n"
      "  ocsampled heap --core core.4121");
  app.parse_complete_callback([&chosen = options, pid, core, at] {
    if (pid->count() + core->count() + (chosen.command.empty() ? 0 : 1) != 1)
      throw CLI::ValidationError(
          "say whose heap to read with one of --pid PID, -- COMMAND and --core FILE");
    if (chosen.command.empty() && (at->count() != 0 || chosen.marks_output))
      throw CLI::ValidationError("--at and --mark-output are for -- COMMAND");
  });
}

}  // namespace ocs

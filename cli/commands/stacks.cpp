// `ocsampled stacks` prints where each thread of a process is now, and which tasks are pending.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/client/client.h"
#include "cli/client/through_service.h"
#include "cli/commands/commands.h"
#include "cli/commands/target.h"
#include "cli/terminal/text_table.h"
#include "cli/terminal/thread_list.h"
#include "daemon/drivers/record.h"
#include "daemon/files/missing_names.h"
#include "daemon/linux/requirements.h"
#include "daemon/live/live_host.h"
#include "daemon/model/build_profile.h"
#include "daemon/snapshot/take_snapshot.h"
#include "symbolizer/ocaml/libraries.h"

namespace ocs {
namespace {

struct StacksOptions {
  Pid pid = 0;
  bool json = false;
  bool tasks = false;
  bool pause = false;
  Recursion recursion = Recursion::kFold;
  std::string socket;
};

bool has_event_loop(const Profile& profile) {
  return std::ranges::any_of(
      profile.functions, [](const Function& each) { return ocaml::runs_event_loop(each.name); });
}

int show_stacks(const StacksOptions& options) {
  const ProcessHandle process = find_target(options.pid);
  const std::string socket = choose_socket(options.socket);
  if (socket.empty()) require_usable_system();
  const Settings settings{.max_overhead_percent = 25, .recursion = Recursion::kKeep};
  const Target target{{options.pid}};
  if (socket.empty()) require_native_ocaml(options.pid, settings.parser_timeout);
  // The tasks are read first, as a thread dump gives up the privileges that a hold needs.
  std::vector<TaskGroup> tasks;
  if (options.tasks) {
    raise_file_limit();
    tasks = socket.empty() ? list_tasks(process, options.pause, {Access::of_self()})
                           : list_tasks_through(socket, options.pid, options.pause);
  }
  ThreadDump dump = socket.empty() ? dump_threads(*open_live_host(settings, {Access::of_self()}),
                                                  settings, target)
                                   : dump_threads_through(socket, settings, target);
  add_missing_names(dump.batch, !socket.empty());
  Profile profile = build_profile(
      std::move(dump.batch), {Recursion::kKeep, TrackMode::kProcess, /*hides_idle_threads=*/false});
  // Text output folds recursion itself, with a repeat count for each cycle, which says more than
  // the elided frames of `shorten_recursion` would.
  const bool folds = options.recursion == Recursion::kFold;
  if (options.json || !folds) shorten_recursion(profile, options.recursion);
  const std::vector<ThreadStack> threads = threads_of(profile, options.pid, dump.readings);
  if (threads.empty())
    throw Error(fmt::format("process {} has exited", options.pid),
                "look up its id with pgrep or ps");
  if (options.json) {
    nlohmann::json document = json_of_threads(profile, threads);
    if (options.tasks) document["tasks"] = json_of_tasks(tasks);
    print_line(document.dump(1));
    return 0;
  }
  print_threads(profile, threads, folds);
  if (options.tasks) {
    print_tasks(tasks, folds);
  } else if (has_event_loop(profile)) {
    print_line(
        "\nit runs an event loop, whose pending promises and fibers are on no stack; --tasks lists "
        "them",
        Colour::kDim);
  }
  return 0;
}

}  // namespace

void add_stacks(CLI::App& parent, Action& action) {
  auto [app, options] = add_command(parent, "stacks", "Print where each thread of a process is now",
                                    action, show_stacks);
  add_pid(app, options.pid)->required();
  auto* tasks =
      app.add_flag("--tasks", options.tasks, "Also list pending Lwt promises and suspended fibers");
  app.add_flag("--pause", options.pause, "Allow --tasks a hold of over 2 s")->needs(tasks);
  app.add_flag("--json", options.json, "Print JSON");
  add_recursion(app, options.recursion);
  add_socket(app, options.socket);
}

}  // namespace ocs

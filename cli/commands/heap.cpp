// `ocsampled heap` takes a snapshot of a running process's heap.

#include "cli/client/client.h"
#include "cli/client/through_service.h"
#include "cli/commands/commands.h"
#include "cli/commands/target.h"
#include "cli/terminal/summary.h"
#include "daemon/linux/sudo_user.h"
#include "daemon/snapshot/take_snapshot.h"

namespace ocs {
namespace {

struct HeapOptions {
  Pid pid = 0;
  bool pause = false;
  Output output{"heap.json.gz"};
  std::string socket;
};

int snapshot_heap(const HeapOptions& options) {
  const ProcessHandle process = find_target(options.pid);
  const OutputFile file(options.output.path, sudo_user());
  const std::string socket = choose_socket(options.socket);
  if (socket.empty()) require_native_ocaml(options.pid, Settings().parser_timeout);
  SnapshotResult snapshot = socket.empty()
                                ? take_snapshot(process, options.pause, Access::of_self())
                                : take_snapshot_through(socket, options.pid, options.pause);
  const HeapSummary summary = snapshot.summary;
  const Profile profile = profile_of_snapshot(std::move(snapshot));
  print_heap_summary(profile, summary, file.path(),
                     write_profile(profile, kRetainedBytes, file, options.output));
  return 0;
}

}  // namespace

void add_heap(CLI::App& parent, Action& action) {
  auto [app, options] = add_command(
      parent, "heap", "Find what fills a process's heap, and what holds it", action, snapshot_heap);
  add_pid(app, options.pid);
  app.add_flag("--pause", options.pause, "Stop it while its memory is copied, for an exact result");
  add_output(app, options.output);
  add_socket(app, options.socket);
}

}  // namespace ocs

// `ocsampled heap` takes a snapshot of a running process's heap.
#include <fmt/core.h>

#include "cli/client/client.h"
#include "cli/commands/commands.h"
#include "cli/commands/target.h"
#include "cli/terminal/summary.h"
#include "daemon/linux/sudo_user.h"
#include "daemon/snapshot/take_snapshot.h"
#include "symbolizer/formats/firefox.h"

namespace ocs {
namespace {

struct HeapOptions {
  Pid pid = 0;
  bool pause = false;
  Output output{"heap.json.gz"};
  std::string socket;
};

Profile ask_for_snapshot(const std::string& socket, const HeapOptions& options) {
  Client client(socket, {.type = Request::Type::kHeap,
                         .pids = {options.pid},
                         .client = static_cast<Pid>(getpid()),
                         .pause = options.pause});
  std::string text;
  for (Message message; !(message = client.next(600 * kSecond)).is("end");) text += message.payload;
  return read_firefox(std::move(text));
}

int snapshot_heap(const HeapOptions& options) {
  const Fd exit = find_target(options.pid);
  const OutputFile file(options.output.path, sudo_user());
  const std::string socket = choose_socket(options.socket);
  if (socket.empty()) require_native_ocaml(options.pid, Settings().parser_timeout);
  const Profile profile = socket.empty() ? take_snapshot(options.pid, options.pause)
                                         : ask_for_snapshot(socket, options);
  print_heap_summary(profile, file.path(),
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

#include "daemon/service/serve.h"
#include "daemon/snapshot/take_snapshot.h"
#include "symbolizer/formats/firefox.h"

namespace ocs {
namespace {

// These are the kernel's conditions for a debugger. Yama's level 1 still lets a process name its
// debugger, and guards its secrets, none of which is in a snapshot.
void require_debuggable(const ClientRequest& client, Pid pid) {
  if (client.user == 0) return;
  const std::string status = proc::read(pid, "status");
  const std::string groups = proc::field(status, "Gid");
  if (proc::owner(pid) != client.user ||
      groups != proc::field(proc::read(client.pid, "status"), "Gid") ||
      proc::field(status, "CapPrm").find_first_not_of('0') != std::string::npos) {
    throw Error("it is not yours, or has other privileges than you, or is not dumpable",
                "run ocsampled with sudo");
  }
  if (proc::read_file("/proc/sys/kernel/yama/ptrace_scope") >= "2")
    throw Error("kernel.yama.ptrace_scope lets only root debug", "run ocsampled with sudo");
}

}  // namespace

void serve_heap(const ClientRequest& client) {
  const Pid pid = client.request.pids.front();
  write_firefox(take_snapshot(pid, client.request.pause, [&] { require_debuggable(client, pid); }),
                [&](std::string_view piece) {
                  client.connection.send({{"type", "profile"}}, piece);
                });
}

}  // namespace ocs

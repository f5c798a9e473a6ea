#include <fmt/core.h>

#include "daemon/linux/signals.h"
#include "daemon/log/log.h"
#include "daemon/protocol/batch_messages.h"
#include "daemon/service/serve.h"
#include "daemon/session/session.h"

namespace ocs {
namespace {

constexpr Time kLongestRecording = 4 * 3600 * kSecond;
constexpr std::uint64_t kMostRecordingBytes = 192 << 20;
constexpr Time kProgressInterval = 250 * kMillisecond;

// This check only gives a clear error. The kernel's check at every sample keeps other processes
// out.
void require_own(const ClientRequest& client, Pid pid) {
  if (client.user == 0 || proc::owner(pid) == client.user) return;
  throw Error(
      fmt::format("cannot attach to process {}: it is not yours, or is set-uid or not dumpable",
                  pid),
      "run ocsampled with sudo");
}

void follow(const ClientRequest& client, Session& session) {
  const Request& request = client.request;
  if (request.settings.all) {
    session.follow_all();
  } else if (request.child != 0) {
    session.follow_command(request.child);
  } else {
    session.follow_running(request.pids);
  }
}

// Returns why it stopped, unless the client asked it to.
const char* sample_for(const Connection& client, Session& session, const StopSignals& signals) {
  const Time deadline = now() + kLongestRecording;
  for (Time next_report = 0; !client.channel().has_input();) {
    if (!session.work(std::array{client.channel().fd(), signals.fd()}, deadline))
      return "a CPU came online";
    for (const Pid pid : session.take_coq_processes()) {
      if (client.channel().has_room()) client.send({{"type", "coq"}, {"pid", pid}});
    }
    if (signals.take()) return "the service is stopping";
    if (now() >= deadline) return "the service records for four hours at most";
    if (now() < next_report) continue;
    next_report = now() + kProgressInterval;
    // The unwind tables have a limit of their own.
    if (proc::status_bytes(static_cast<Pid>(getpid()), "VmHWM") >
        kMostRecordingBytes + session.peak_pool_bytes())
      return "it reached the service's limit on memory";
    // The client may be stopped by Ctrl-Z for as long as it likes.
    if (!client.channel().has_room()) continue;
    const Tally& tally = session.tally();
    client.send({{"type", "progress"},
                 {"samples", tally.samples},
                 {"incomplete", tally.incomplete()},
                 {"max_depth", tally.max_depth}});
  }
  return nullptr;
}

}  // namespace

void serve_recording(const ClientRequest& client) {
  const Request& request = client.request;
  for (const Pid pid : request.pids) require_own(client, pid);
  if (request.child != 0) require_own(client, request.child);
  log::divert_warnings([&](const Error& problem) { client.connection.send("warning", problem); });

  Settings settings = request.settings;
  if (client.user != 0) settings.only_owner = client.user;
  const StopSignals signals;
  Session session(settings);
  follow(client, session);
  session.start();
  client.connection.send({{"type", "started"}});
  const char* interruption = sample_for(client.connection, session, signals);

  Recording recording = session.finish();
  if (interruption != nullptr) {
    const std::string text = fmt::format("the recording ended early: {}", interruption);
    log::warning(Error(text));
    recording.batch.figures.push_back({kCaveat, Figure::Unit::kText, text});
  }
  send_batch(client.connection, recording.batch);
  client.connection.send({{"type", "statistics"}, {"statistics", to_json(recording.statistics)}});
}

}  // namespace ocs

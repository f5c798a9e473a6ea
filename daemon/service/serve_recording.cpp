#include <fmt/core.h>

#include "daemon/capture/recorder.h"
#include "daemon/service/serve.h"
#include "daemon/system/signals.h"
#include "daemon/terminal/log.h"
#include "symbolizer/formats/firefox.h"

namespace ocs {
namespace {

constexpr Time kLongestRecording = 4 * 3600 * kSecond;
constexpr std::uint64_t kMostRecordingBytes = 192 << 20;
constexpr Time kProgressInterval = 250 * kMillisecond;

// For a clear answer. What keeps other processes out is the kernel's check at every sample.
void require_own(const Call& call, Pid pid) {
  if (call.user == 0 || proc::owner(pid) == call.user) return;
  throw Error(
      fmt::format("cannot attach to process {}: it is not yours, or is set-uid or not dumpable",
                  pid),
      "run ocsampled with sudo");
}

void follow(const Call& call, Recorder& recorder) {
  const Request& request = call.request;
  if (request.settings.all) {
    recorder.follow_all();
  } else if (request.child != 0) {
    recorder.follow_command(request.child);
  } else {
    recorder.follow_running(request.pids);
  }
}

// Returns why it stopped, unless the client asked it to.
const char* sample_for(const Connection& client, Recorder& recorder, const StopSignals& signals) {
  const Time deadline = now() + kLongestRecording;
  for (Time next_report = 0; !client.channel().has_input();) {
    if (!recorder.work(std::array{client.channel().fd(), signals.fd()}, deadline))
      return "a CPU came online";
    if (signals.take()) return "the service is stopping";
    if (now() >= deadline) return "the service records for four hours at most";
    if (now() < next_report) continue;
    next_report = now() + kProgressInterval;
    if (proc::peak_rss_bytes(static_cast<Pid>(getpid())) > kMostRecordingBytes)
      return "it reached the service's limit on memory";
    // The client may be stopped by Ctrl-Z for as long as it likes.
    if (!client.channel().has_room()) continue;
    const Tally& tally = recorder.tally();
    client.send({{"type", "progress"},
                 {"samples", tally.samples},
                 {"incomplete", tally.incomplete()},
                 {"max_depth", tally.max_depth}});
  }
  return nullptr;
}

}  // namespace

void serve_recording(const Call& call) {
  const Request& request = call.request;
  if (request.client != call.pid) {
    throw Error("the service is in another PID namespace, where process ids mean other processes",
                "record from outside the container, or with sudo");
  }
  for (const Pid pid : request.pids) require_own(call, pid);
  if (request.child != 0) require_own(call, request.child);
  log::divert_warnings([&](const Error& problem) { call.connection.send("warning", problem); });

  Settings settings = request.settings;
  if (call.user != 0) settings.only_owner = call.user;
  const StopSignals signals;
  Recorder recorder(settings);
  follow(call, recorder);
  recorder.start();
  call.connection.send({{"type", "started"}});
  const char* interruption = sample_for(call.connection, recorder, signals);

  Recording recording = recorder.finish();
  if (interruption != nullptr) {
    const std::string text = fmt::format("the recording ended early: {}", interruption);
    log::warning(Error(text));
    recording.profile.figures.push_back({kCaveat, Figure::Unit::kText, text});
  }
  write_firefox(recording.profile, [&](std::string_view piece) {
    call.connection.send({{"type", "profile"}}, piece);
  });
  call.connection.send({{"type", "statistics"}, {"statistics", to_json(recording.statistics)}});
}

}  // namespace ocs

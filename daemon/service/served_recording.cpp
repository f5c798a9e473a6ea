#include "daemon/service/served_recording.h"

#include "daemon/drivers/record.h"
#include "daemon/linux/own_usage.h"
#include "daemon/linux/signals.h"
#include "daemon/live/live_host.h"
#include "daemon/log/log.h"
#include "daemon/protocol/batch_messages.h"

namespace ocs {
namespace {

constexpr Time kLongestRecording = 4 * 3600 * kSecond;
constexpr std::uint64_t kMostRecordingBytes = 192 << 20;
constexpr Time kProgressInterval = 250 * kMillisecond;

// Keeps a recording going until the client sends anything, or a limit of the service is reached. A
// client can be suspended by Ctrl-Z, so progress messages that would block are dropped.
class ClientControl final : public RecordingControl {
 public:
  ClientControl(const Connection& client, Host& host) : client_(client), host_(host) {}

  void on_start() override {
    client_.send(reply::Started{});
    deadline_ = now() + kLongestRecording;
  }

  void on_coq_process(Pid pid) override {
    if (client_.channel().has_room()) client_.send(reply::CoqProcess{pid});
  }

  bool should_continue(const Progress& progress) override {
    if (client_.channel().has_input()) return false;
    if (signals_.take()) interruption_ = "the service is stopping";
    if (now() >= deadline_) interruption_ = "the service records for four hours at most";
    if (now() >= next_report_) {
      next_report_ = now() + kProgressInterval;
      // The memory limit excludes the BPF maps of unwind tables, which have their own limits.
      if (own_peak_bytes() > kMostRecordingBytes &&
          own_peak_bytes() > kMostRecordingBytes + host_.costs().mapped_bytes)
        interruption_ = "it reached the service's limit on memory";
      if (client_.channel().has_room()) client_.send(progress);
    }
    return interruption_.empty();
  }

  [[nodiscard]] std::vector<int> fds() const override {
    return {client_.channel().fd(), signals_.fd()};
  }
  [[nodiscard]] Time deadline() const override { return deadline_; }
  // Returns why the service ended the recording early, or an empty string if the client ended it.
  [[nodiscard]] const std::string& interruption() const { return interruption_; }

 private:
  const Connection& client_;
  Host& host_;
  StopSignals signals_;
  Time deadline_ = kForever;
  Time next_report_ = 0;
  std::string interruption_;
};

Recording record_for(const RecordRequest& request, const Connection& client,
                     const SnapshotContext& context) {
  const std::unique_ptr<Host> host = open_live_host(request.settings, context);
  ClientControl control(client, *host);
  Recording recording = record(*host, request.settings, request.target, control);
  if (!control.interruption().empty()) {
    recording.batch.diagnostics.push_back(
        {Diagnostic::Kind::kEndedEarly,
         "the recording ended early: " + control.interruption(),
         {},
         "record again with sudo, which does not use the service"});
  }
  return recording;
}

}  // namespace

void forward_warnings(const Connection& client) {
  log::divert_warnings([&client](const Error& problem) {
    client.send(reply::Warning{problem.what(), problem.hint()});
  });
}

void serve_recording(const RecordRequest& request, const Connection& client,
                     const SnapshotContext& context) {
  const Access& access = context.access;
  for (const Pid pid : request.target.pids) access.require_own(ProcessHandle(pid));
  if (request.target.child != 0) access.require_own(ProcessHandle(request.target.child));
  forward_warnings(client);
  const auto send = [&](const Reply& message) { client.send(message); };
  if (request.is_thread_dump) {
    const ThreadDump dump =
        dump_threads(*open_live_host(request.settings, context), request.settings, request.target);
    send_batch(dump.batch, send);
    std::ranges::for_each(dump.readings, send);
    return;
  }
  auto [batch, statistics] = record_for(request, client, context);
  send_batch(batch, send);
  add_own_usage(statistics.costs);
  client.send(statistics);
}

}  // namespace ocs

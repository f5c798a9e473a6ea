#include "cli/client/through_service.h"

#include <sys/socket.h>

#include "cli/client/client.h"
#include "daemon/protocol/batch_messages.h"

namespace ocs {
namespace {

constexpr Time kLongestAnalysis = 600 * kSecond;

Pid own_pid() { return static_cast<Pid>(getpid()); }

// Collects the service's replies to a RecordRequest into a Recording.
class RecordingReader {
 public:
  RecordingReader(Client& client, RecordingControl& control) : client_(client), control_(control) {}

  // Reads the service's next reply, and returns false if there are no more.
  bool read() {
    std::optional<Reply> message = ended_ ? std::nullopt : client_.next();
    if (!message) return !(ended_ = true);
    started_ |= std::holds_alternative<reply::Started>(*message);
    if (const auto* progress = std::get_if<Progress>(&*message)) progress_ = *progress;
    if (const auto* statistics = std::get_if<Statistics>(&*message)) statistics_ = *statistics;
    if (const auto* coq = std::get_if<reply::CoqProcess>(&*message))
      control_.on_coq_process(coq->pid);
    batch_.take(std::move(*message));
    return true;
  }

  [[nodiscard]] bool has_started() const { return started_; }
  [[nodiscard]] const Progress& progress() const { return progress_; }

  // Shutting down the client's side of the socket tells the service to stop recording.
  [[nodiscard]] Recording finish(const Settings& settings) && {
    shutdown(client_.channel().fd(), SHUT_WR);
    while (read()) continue;
    statistics_.overhead_budget = settings.max_overhead_percent / 100;
    return {std::move(batch_).finish(), std::move(statistics_)};
  }

 private:
  Client& client_;
  RecordingControl& control_;
  BatchReader batch_;
  Progress progress_;
  Statistics statistics_;
  bool started_ = false;
  bool ended_ = false;
};

}  // namespace

Recording record_through(const std::string& socket, const Settings& settings, const Target& target,
                         RecordingControl& control) {
  if (!settings.debug_directories.empty() || settings.ring_kib != 0 ||
      settings.table_kib != Settings().table_kib) {
    throw Error("the service does not take --debug-dir, --buffer-size or --table-size",
                "leave them out, or run ocsampled with sudo");
  }
  Client client(socket, RecordRequest{own_pid(), target, settings});
  RecordingReader reader(client, control);
  while (!reader.has_started() && reader.read()) continue;
  control.on_start();
  while (control.should_continue(reader.progress())) {
    std::vector<int> fds = control.fds();
    fds.push_back(client.channel().fd());
    if (!client.channel().has_input()) wait_for_input(fds, control.deadline());
    if (client.channel().has_input() && !reader.read()) break;
  }
  return std::move(reader).finish(settings);
}

ThreadDump dump_threads_through(const std::string& socket, const Settings& settings,
                                const Target& target) {
  Client client(socket, RecordRequest{own_pid(), target, settings, /*is_thread_dump=*/true});
  BatchReader reader;
  std::vector<ThreadReading> readings;
  while (std::optional<Reply> message = client.next()) {
    if (const auto* reading = std::get_if<ThreadReading>(&*message)) readings.push_back(*reading);
    reader.take(std::move(*message));
  }
  return {std::move(reader).finish(), std::move(readings)};
}

std::vector<TaskGroup> list_tasks_through(const std::string& socket, Pid pid, bool pause) {
  Client client(socket, TasksRequest{own_pid(), pid, pause});
  std::vector<TaskGroup> groups;
  while (std::optional<Reply> message = client.next(kLongestAnalysis)) {
    if (auto* group = std::get_if<TaskGroup>(&*message)) groups.push_back(std::move(*group));
  }
  return groups;
}

SnapshotResult take_snapshot_through(const std::string& socket, HeapRequest request,
                                     const std::function<void(Fd)>& serve_type_files,
                                     const std::function<void()>& on_attach, int stop_fd) {
  request.client = own_pid();
  Client client(socket, request);
  bool is_following = request.moment.has_value();
  if (is_following) {
    std::ignore = client.next();
    on_attach();
  }
  BatchReader reader;
  HeapSummary summary;
  while (true) {
    if (is_following && !client.channel().has_input()) {
      wait_for_input(std::array{client.channel().fd(), stop_fd}, kForever);
      is_following = !is_readable(stop_fd);
      if (!is_following) shutdown(client.channel().fd(), SHUT_WR);
      continue;
    }
    std::optional<Reply> message = client.next(kLongestAnalysis);
    if (!message) break;
    if (const auto* sent = std::get_if<HeapSummary>(&*message)) summary = *sent;
    for (Fd& analyser : client.take_fds()) serve_type_files(std::move(analyser));
    reader.take(std::move(*message));
  }
  return {std::move(reader).finish(), summary};
}

}  // namespace ocs

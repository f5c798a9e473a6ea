#include "cli/client/remote_session.h"

#include <sys/socket.h>

#include "daemon/session/session.h"

namespace ocs {

RemoteSession::RemoteSession(std::string socket, const Settings& settings)
    : socket_(std::move(socket)),
      request_{.type = Request::Type::kRecord,
               .client = static_cast<Pid>(getpid()),
               .settings = settings} {
  if (!settings.debug_directories.empty() || settings.ring_kib != 0 ||
      settings.table_kib != Settings().table_kib) {
    throw Error("the service does not take --debug-dir, --buffer-size or --table-size",
                "leave them out, or run ocsampled with sudo");
  }
}

void RemoteSession::start() {
  client_.emplace(socket_, request_);
  while (!client_->next().is("started")) continue;
}

void RemoteSession::take_message() {
  const Message message = client_->next();
  if (message.is("progress")) {
    tally_.samples = message.fields.at("samples");
    tally_.weight = message.fields.at("incomplete");
    tally_.max_depth = message.fields.at("max_depth");
  }
  if (message.is("coq")) coq_processes_.push_back(message.fields.at("pid"));
  reader_.take(message);
  if (message.is("statistics")) statistics_ = statistics_from_json(message.fields.at("statistics"));
  ended_ = message.is("end");
}

bool RemoteSession::work(std::span<const int> others, Time deadline) {
  std::vector<int> fds(others.begin(), others.end());
  fds.push_back(client_->channel().fd());
  if (!client_->channel().has_input()) wait_for_input(fds, deadline);
  if (client_->channel().has_input()) take_message();
  return !ended_;
}

Recording RemoteSession::finish() {
  shutdown(client_->channel().fd(), SHUT_WR);
  while (!ended_) take_message();
  statistics_.overhead_budget = request_.settings.max_overhead_percent / 100;
  return {std::move(reader_).finish(), statistics_};
}

std::unique_ptr<RecordingSource> open_session(const std::string& socket, const Settings& settings,
                                              const std::string& program) {
  if (socket.empty()) return std::make_unique<Session>(settings, program);
  return std::make_unique<RemoteSession>(socket, settings);
}

}  // namespace ocs

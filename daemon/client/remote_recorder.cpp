#include "daemon/client/remote_recorder.h"

#include <sys/socket.h>

#include "symbolizer/formats/firefox.h"

namespace ocs {

RemoteRecorder::RemoteRecorder(std::string socket, const Settings& settings)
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

void RemoteRecorder::start() {
  client_.emplace(socket_, request_);
  while (!client_->next().is("started")) continue;
}

void RemoteRecorder::take_message() {
  const Message message = client_->next();
  if (message.is("progress")) {
    tally_.samples = message.fields.at("samples");
    tally_.weight = message.fields.at("incomplete");
    tally_.max_depth = message.fields.at("max_depth");
  }
  if (message.is("profile")) profile_ += message.payload;
  if (message.is("statistics")) statistics_ = statistics_from_json(message.fields.at("statistics"));
  ended_ = message.is("end");
}

bool RemoteRecorder::work(std::span<const int> others, Time deadline) {
  std::vector<int> fds(others.begin(), others.end());
  fds.push_back(client_->channel().fd());
  if (!client_->channel().has_input()) wait_for_input(fds, deadline);
  if (client_->channel().has_input()) take_message();
  return !ended_;
}

Recording RemoteRecorder::finish() {
  shutdown(client_->channel().fd(), SHUT_WR);
  while (!ended_) take_message();
  statistics_.overhead_budget = request_.settings.max_overhead_percent / 100;
  return {read_firefox(std::exchange(profile_, {})), statistics_};
}

}  // namespace ocs

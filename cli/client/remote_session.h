// Records through the service, for a user who has no privilege.
#pragma once

#include "cli/client/client.h"
#include "daemon/protocol/batch_messages.h"
#include "daemon/session/recording.h"

namespace ocs {

class RemoteSession : public RecordingSource {
 public:
  RemoteSession(std::string socket, const Settings& settings);

  void follow_command(Pid child) override { request_.child = child; }
  void follow_running(std::span<const Pid> roots) override {
    request_.pids.assign(roots.begin(), roots.end());
  }
  void follow_all() override {}

  void start() override;
  bool work(std::span<const int> others, Time deadline) override;
  [[nodiscard]] const Tally& tally() const override { return tally_; }
  [[nodiscard]] std::vector<Pid> take_coq_processes() override {
    return std::exchange(coq_processes_, {});
  }
  [[nodiscard]] Recording finish() override;

 private:
  void take_message();

  std::string socket_;
  Request request_;
  std::optional<Client> client_;
  Tally tally_;
  std::vector<Pid> coq_processes_;
  BatchReader reader_;
  Statistics statistics_;
  bool ended_ = false;
};

// Returns the service's session at this socket, or without one a Session in this process.
[[nodiscard]] std::unique_ptr<RecordingSource> open_session(const std::string& socket,
                                                            const Settings& settings,
                                                            const std::string& program = {});

}  // namespace ocs

#pragma once

#include "daemon/capture/recording.h"
#include "daemon/client/client.h"

namespace ocs {

// Has the service record, for a user who may not.
class RemoteRecorder : public RecordingSource {
 public:
  RemoteRecorder(std::string socket, const Settings& settings);

  void follow_command(Pid child) override { request_.child = child; }
  void follow_running(std::span<const Pid> roots) override {
    request_.pids.assign(roots.begin(), roots.end());
  }
  void follow_all() override {}

  void start() override;
  bool work(std::span<const int> others, Time deadline) override;
  [[nodiscard]] const Tally& tally() const override { return tally_; }
  [[nodiscard]] Recording finish() override;

 private:
  void take_message();

  std::string socket_;
  Request request_;
  std::optional<Client> client_;
  Tally tally_;
  std::string profile_;
  Statistics statistics_;
  bool ended_ = false;
};

}  // namespace ocs

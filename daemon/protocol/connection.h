// One connection on the service's socket, which schemas/protocol.schema.json describes.
#pragma once

#include "daemon/linux/channel.h"
#include "daemon/protocol/replies.h"

namespace ocs {

// A reply is a line of JSON, and then as many bytes of payload as its "bytes" member says.
class Connection {
 public:
  // A send fails if the peer has not made room for the message within this time.
  static constexpr Time kSendTimeout = 10 * kSecond;

  explicit Connection(Fd socket) : channel_(std::move(socket)) {}

  void send(const Reply& message, Time timeout = kSendTimeout) const {
    send({&message, 1}, timeout);
  }
  void send(std::span<const Reply> messages, Time timeout = kSendTimeout,
            std::span<const int> fds = {}) const;
  // Returns the next reply of a type that this release knows.
  [[nodiscard]] Reply receive(Time timeout);

  [[nodiscard]] std::vector<Fd> take_fds() { return channel_.take_fds(); }
  [[nodiscard]] const Channel& channel() const { return channel_; }

 private:
  Channel channel_;
};

// Connects to a Unix socket. Returns an empty Fd, with errno set, if nothing listens at `path`.
[[nodiscard]] Fd connect_to(const std::string& path);
// Takes the listening socket from systemd, or else makes one at `path` that every user can reach.
[[nodiscard]] Fd listen_at(const std::string& path);

}  // namespace ocs

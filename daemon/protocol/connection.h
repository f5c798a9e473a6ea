// The service's socket protocol: see schemas/protocol.schema.json.
#pragma once

#include <nlohmann/json.hpp>

#include "daemon/linux/channel.h"
#include "symbolizer/base/error.h"

namespace ocs {

// A service refuses a request of a later version than its own, and says to restart it.
constexpr int kProtocolVersion = 2;

// The linter cannot see that a null json's constructor never throws.
// NOLINTNEXTLINE(bugprone-exception-escape)
struct Message {
  nlohmann::json fields;
  std::string payload{};

  [[nodiscard]] bool is(const char* type) const { return fields.at("type") == type; }
};

// A message is a line of JSON, and then as many bytes as its "bytes" says.
class Connection {
 public:
  // A peer may leave a message unread for this long.
  static constexpr Time kSendTimeout = 10 * kSecond;

  explicit Connection(Fd socket) : channel_(std::move(socket)) {}

  void send(nlohmann::json fields, std::string_view payload = {},
            Time timeout = kSendTimeout) const;
  // `type` is "error" or "warning".
  void send(const char* type, const Error& problem, Time timeout = kSendTimeout) const;
  [[nodiscard]] Message receive(Time timeout);

  [[nodiscard]] const Channel& channel() const { return channel_; }

 private:
  Channel channel_;
};

// Returns an empty Fd, with errno set, if nothing listens there.
[[nodiscard]] Fd connect_to(const std::string& path);
// Takes the socket from systemd, or else makes it at `path`, for every user.
[[nodiscard]] Fd listen_at(const std::string& path);

}  // namespace ocs

// A Client sends one request to the service, and reads its replies.
#pragma once

#include "daemon/protocol/connection.h"
#include "daemon/protocol/request.h"

namespace ocs {

class Client {
 public:
  Client(const std::string& socket, const Request& request);

  // Returns the service's next reply, or nothing after the last. An error from the service is
  // thrown, and a warning is logged.
  [[nodiscard]] std::optional<Reply> next(Time timeout = 120 * kSecond);
  [[nodiscard]] std::vector<Fd> take_fds() { return connection_.take_fds(); }
  [[nodiscard]] const Channel& channel() const { return connection_.channel(); }

 private:
  Connection connection_;
};

// Chooses the service's socket: `given`, or else the default one if it exists and this process
// lacks privilege. An empty result means that the service is not to be used.
[[nodiscard]] std::string choose_socket(const std::string& given);

[[nodiscard]] reply::Status service_status(const std::string& socket);

}  // namespace ocs

// One request to the service, and its replies.
#pragma once

#include "daemon/protocol/connection.h"
#include "daemon/protocol/request.h"

namespace ocs {

class Client {
 public:
  Client(const std::string& socket, const Request& request);

  // Returns the next reply, or nothing after the last. Throws the service's errors, and logs its
  // warnings.
  [[nodiscard]] std::optional<Reply> next(Time timeout = 120 * kSecond);
  [[nodiscard]] const Channel& channel() const { return connection_.channel(); }

 private:
  Connection connection_;
};

// Returns the socket that the user gave, or else the service's if we lack privilege, or nothing.
[[nodiscard]] std::string choose_socket(const std::string& given);

[[nodiscard]] reply::Status service_status(const std::string& socket);

}  // namespace ocs

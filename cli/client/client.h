// One request to the service, and its answers.
#pragma once

#include "daemon/protocol/connection.h"
#include "daemon/protocol/request.h"

namespace ocs {

class Client {
 public:
  Client(const std::string& socket, const Request& request);

  // Throws the service's errors, and logs its warnings.
  [[nodiscard]] Message next(Time timeout = 120 * kSecond);
  [[nodiscard]] const Channel& channel() const { return connection_.channel(); }

 private:
  Connection connection_;
};

// Returns the socket that the user gave, or else the service's if we lack privilege, or nothing.
[[nodiscard]] std::string choose_socket(const std::string& given);

// Returns the service's "status" message.
[[nodiscard]] nlohmann::json service_status(const std::string& socket);

}  // namespace ocs

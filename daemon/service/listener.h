// Accepts clients and reads their requests, without ever waiting for one.
#pragma once

#include <list>

#include "daemon/protocol/connection.h"
#include "daemon/protocol/request.h"

namespace ocs {

// A client that has said what it wants.
struct ClientRequest {
  Connection connection;
  uid_t user;
  Pid pid;
  Request request{};
};

class Listener {
 public:
  explicit Listener(Fd listener) : listener_(std::move(listener)) {}

  // Call accept_requests() when one of these is readable, or at the deadline.
  [[nodiscard]] std::vector<int> fds() const;
  [[nodiscard]] Time deadline() const {
    return pending_.empty() ? kForever : pending_.front().deadline;
  }
  [[nodiscard]] std::vector<ClientRequest> accept_requests();

 private:
  struct PendingConnection {
    ClientRequest client;
    Time deadline;
    std::string text{};
  };

  void accept_some();
  // Returns whether the request is whole. Throws if it is bad, late or too frequent.
  bool read(PendingConnection& pending);

  Fd listener_;
  std::list<PendingConnection> pending_;  // The oldest is first.
  std::map<uid_t, Time> busy_until_;      // It limits each user's rate of requests.
};

// Sends the error, if the client can take it at once.
void reject(const ClientRequest& client, const Error& why);

}  // namespace ocs

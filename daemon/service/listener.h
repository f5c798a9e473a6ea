// Accepts clients and reads their requests, without ever waiting for one.
#pragma once

#include <list>

#include "daemon/access/access.h"
#include "daemon/protocol/connection.h"
#include "daemon/protocol/request.h"

namespace ocs {

// A client's connection, with its rights and its parsed request.
struct ClientRequest {
  Connection connection;
  Access access;
  Request request{};
};

class Listener {
 public:
  explicit Listener(Fd listener) : listener_(std::move(listener)) {}

  // The caller calls accept_requests() when one of fds() is readable, or at deadline().
  [[nodiscard]] std::vector<int> fds() const;
  [[nodiscard]] Time deadline() const {
    return pending_.empty() ? kForever : pending_.front().deadline;
  }
  // Returns the requests that are whole, in the order in which their clients connected.
  [[nodiscard]] std::list<ClientRequest> accept_requests();

 private:
  struct PendingConnection {
    ClientRequest client;
    Time deadline;
    std::string text{};
  };

  void accept_some();
  // Reads what a client has sent, and returns whether its request is whole. Throws if the request
  // is bad, late or too frequent.
  bool read(PendingConnection& pending);
  void limit_rate(uid_t user);

  Fd listener_;
  std::list<PendingConnection> pending_;  // The oldest connection comes first.
  // The time at which each user's leaky bucket, which limits the rate of requests, will be empty.
  std::map<uid_t, Time> busy_until_;
};

// Sends an error to the client, unless sending would block.
void reject(const ClientRequest& client, const Error& why);

}  // namespace ocs

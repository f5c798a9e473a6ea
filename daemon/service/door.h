#pragma once

#include <list>

#include "daemon/service/connection.h"
#include "daemon/service/request.h"

namespace ocs {

// A client that has said what it wants.
struct Call {
  Connection connection;
  uid_t user;
  Pid pid;
  Request request{};
};

// Accepts clients and reads their requests, without ever waiting for one.
class Door {
 public:
  explicit Door(Fd listener) : listener_(std::move(listener)) {}

  // When one of these is readable, or at the deadline, it is time for admit().
  [[nodiscard]] std::vector<int> fds() const;
  [[nodiscard]] Time deadline() const {
    return guests_.empty() ? kForever : guests_.front().deadline;
  }
  [[nodiscard]] std::vector<Call> admit();

 private:
  struct Guest {
    Call call;
    Time deadline;
    std::string text{};
  };

  void accept_some();
  // Returns whether the request is whole. Throws if it is bad, late or too frequent.
  bool read(Guest& guest);

  Fd listener_;
  std::list<Guest> guests_;           // Oldest first.
  std::map<uid_t, Time> paid_until_;  // Each request costs its user some time.
};

// Says why, if the client is there to hear it at once.
void turn_away(const Call& call, const Error& why);

}  // namespace ocs

// A batch as messages on the socket. A recording and an export of the history use the same ones.
#pragma once

#include "daemon/model/batch.h"
#include "daemon/protocol/connection.h"

namespace ocs {

void send_batch(const Connection& connection, const Batch& batch);

// Puts messages together into a batch, whose times count from 1970.
class BatchReader {
 public:
  // It skips a message of any other kind, and a series that this release does not know.
  void take(const Message& message);
  [[nodiscard]] Batch finish() &&;

  // Samples outside this range of times are left out, and so is an exit after `until`.
  Time from = 0;
  Time to = kForever;
  Time until = kForever;

 private:
  void add_process(const nlohmann::json& fields);
  void add_bucket(const nlohmann::json& fields, std::string_view stacks);

  Batch batch_;
};

}  // namespace ocs

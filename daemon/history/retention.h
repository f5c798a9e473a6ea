// Deletes the oldest samples when the history exceeds its limit on age or on size.
#pragma once

#include "daemon/history/database.h"
#include "symbolizer/base/time.h"

namespace ocs {

struct Retention {
  Time max_age = 7 * 24 * 3600 * kSecond;
  std::uint64_t max_bytes = 500'000'000;
};

[[nodiscard]] std::uint64_t used_bytes(Database& database);

// A full history loses the oldest samples of the user who takes the most room, so one user cannot
// push out the samples of the others.
class Expirer {
 public:
  explicit Expirer(Retention retention) : retention_(retention) {}

  // Brings the database within its limits. Returns whether a row of `files` was deleted.
  bool expire(Database& database, Time unix_now);

 private:
  [[nodiscard]] std::optional<std::uint32_t> find_heaviest_user(Database& database);

  Retention retention_;
  // Finding the user who takes the most space reads the whole database, so the answer is cached
  // until a twentieth of the history has been deleted.
  std::optional<std::uint32_t> heaviest_user_;
  std::uint64_t bytes_until_measuring_ = 0;
};

}  // namespace ocs

// Remembers how much of the service's history `ocsampled push` has delivered to one server.
#pragma once

#include <set>
#include <string>

#include "daemon/protocol/request.h"
#include "symbolizer/base/fd.h"

namespace ocs {

class PushProgress {
 public:
  // Loads and locks the progress file of `destination`. Throws if another push holds the lock.
  explicit PushProgress(const std::string& destination);

  void save() const;

  std::optional<Cursor> done;  // The server has accepted all the history up to this cursor.
  // `page` is the end of the page of history that is being sent, and `parts` names the requests of
  // that page which the server has already accepted.
  Cursor page;
  std::set<std::string> parts;
  std::uint64_t next_ms = 0;  // Every profile sent up to `done` started before this Unix time.

 private:
  std::string path_;
  Fd lock_;
};

}  // namespace ocs

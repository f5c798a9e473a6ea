// Remembers how much of the history one server has accepted.
#pragma once

#include <set>
#include <string>

#include "daemon/protocol/request.h"
#include "symbolizer/base/fd.h"

namespace ocs {

class PushProgress {
 public:
  // Each `destination` has its own file. It throws if another push is using that.
  explicit PushProgress(const std::string& destination);

  void save() const;

  std::optional<Cursor> done;  // The server has all up to here.
  // It also has these parts of the next page, which ends here.
  Cursor page;
  std::set<std::string> parts;
  std::uint64_t next_ms = 0;  // Every profile up to `done` started before this time.

 private:
  std::string path_;
  Fd lock_;
};

}  // namespace ocs

#pragma once

#include "daemon/capture/frame_names.h"
#include "daemon/history/database.h"

namespace ocs {

// Adds harvests to the database, in the caller's transaction. It remembers the ids of rows, so it
// must not outlive a rollback, or the deletion of a file.
class HistoryWriter {
 public:
  explicit HistoryWriter(Database& database) : database_(database) {}

  void write(const Harvest& harvest, const FrameNames& names, Time interval,
             std::uint64_t unix_now);

 private:
  struct FileRows {
    std::uint64_t id = 0;
    std::unordered_map<FrameKey, std::uint64_t> locations;
  };

  std::uint64_t store_location(FrameKey key, const FrameNames& names);
  std::uint64_t store_process(Lifetime& lifetime);

  Database& database_;
  std::uint64_t unix_now_ = 0;
  std::map<FileId, FileRows> files_;          // Those of this harvest,
  std::map<FileId, FileRows> earlier_files_;  // and of the one before.
};

}  // namespace ocs

// Adds batches to the database, in the caller's transaction. It remembers the ids of rows, so it
// must not outlive a rollback, or the deletion of a file.
#pragma once

#include "daemon/history/database.h"
#include "daemon/model/batch.h"

namespace ocs {

class HistoryWriter {
 public:
  explicit HistoryWriter(Database& database) : database_(database) {}

  void write(const Batch& batch, std::uint64_t unix_now);

 private:
  struct FileRows {
    std::uint64_t id = 0;
    std::unordered_map<FrameKey, std::uint64_t> locations;
  };

  std::uint64_t store_location(FrameKey key, const Batch& batch);
  std::uint64_t store_process(RecordedProcess& recorded);

  Database& database_;
  std::uint64_t unix_now_ = 0;
  std::map<FileId, FileRows> files_;
  std::map<FileId, FileRows> earlier_files_;  // These are the rows of the batch before.
};

}  // namespace ocs

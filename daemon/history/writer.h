// Adds batches to the database, in the caller's transaction. The writer remembers the ids of rows,
// so it must not outlive a rollback, or the deletion of a row of `files`.
#pragma once

#include <unordered_map>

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
  // A file that is not root's has a row for each user who runs it, so that one user's rows can
  // expire before another's.
  using FileKey = std::pair<FileId, std::uint32_t>;

  FileRows& store_file(FileId id, const Batch::File& file, std::uint32_t user);
  std::uint64_t store_location(const RawFrame& frame, FileRows& file);
  std::uint64_t store_process(RecordedProcess& recorded, Time unix_offset);

  Database& database_;
  std::uint64_t unix_now_ = 0;
  std::map<FileKey, FileRows> files_;
  std::map<FileKey, FileRows> previous_files_;  // The rows that the previous batch used.
};

}  // namespace ocs

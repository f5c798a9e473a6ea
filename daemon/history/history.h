// Stores batches, and keeps the database in working order. No fault of the disk or of the file
// throws: the history pauses, and tries again with the next batch.
#pragma once

#include "daemon/history/retention.h"
#include "daemon/history/writer.h"
#include "daemon/model/gap.h"

namespace ocs {

[[nodiscard]] std::string history_path(const std::string& state_directory);
// Opens the history for queries of the current schema, without needing room on the disk.
[[nodiscard]] Database open_history_to_read(const std::string& path);

class History {
 public:
  struct State {
    std::string pause;  // A history that is storing nothing has the reason here.
    bool readable = false;
    bool in_log = false;  // Some rows are only in the write-ahead log, which may not be synced.
    std::uint64_t bytes = 0;
    std::uint64_t start = 0;
  };
  // Clients can ask for a write five times a second, so their writes must not sync the disk.
  enum class Durability { kSynced, kUnsynced };

  // A new database starts at `unix_now`, which counts from 1970.
  History(std::string path, Retention retention, Time unix_now);

  // Stores a batch, with the gaps in it, in one transaction.
  void add(const Batch& batch, std::span<const Gap> gaps, Durability durability);
  // Looks for damage, after a reader has met some.
  void check(Time unix_now);
  // Syncs the write-ahead log into the database file, and returns whether that succeeded.
  bool checkpoint();
  // Closes the database, and leaves it as one whole file.
  void close();
  [[nodiscard]] const State& state() const { return state_; }

 private:
  template <typename Work>
  void attempt(Time unix_now, Durability durability, Work work);
  void open();
  void examine_unwritable();
  void set_aside(const std::string& reason);

  std::string path_;
  Retention retention_;
  Expirer expirer_{retention_};
  std::optional<Database> database_;
  std::optional<HistoryWriter> writer_;
  State state_;
  std::string damage_;  // The cause of a loss of stored samples, until a gap has recorded it.
  Time last_batch_;     // A database that replaces a lost one starts at the end of the last batch.
  std::string gap_reason_ = "the service was not running, or was reloading";
};

}  // namespace ocs

// Stores batches in the history database, and recovers from its faults. A disk error or a corrupt
// file never throws: the history pauses, and tries again with the next batch.
#pragma once

#include "daemon/history/retention.h"
#include "daemon/history/writer.h"
#include "daemon/model/gap.h"

namespace ocs {

[[nodiscard]] std::string history_path(const std::string& state_directory);
// Opens the history read-only, even on a full disk, and presents it in the current schema.
[[nodiscard]] Database open_history_to_read(const std::string& path);

class History {
 public:
  struct State {
    std::string pause;  // The reason why writing is paused, or empty if it is not.
    bool readable = false;
    bool in_log = false;  // Some rows are only in the write-ahead log, which may not be synced.
    std::uint64_t bytes = 0;
    std::uint64_t start = 0;
  };
  // Clients can ask for a write five times a second, so those writes skip the fsync.
  enum class Durability { kSynced, kUnsynced };

  // Opens or creates the database. A new history starts at the Unix time `unix_now`.
  History(std::string path, Retention retention, Time unix_now);

  // Stores a batch, with the gaps in it, in one transaction.
  void add(const Batch& batch, std::span<const Gap> gaps, Durability durability);
  // Runs SQLite's integrity check, after a reader has reported corruption.
  void check(Time unix_now);
  // Syncs the write-ahead log into the database file, and returns whether that succeeded.
  bool checkpoint();
  // Closes the database, after merging the write-ahead log into the main file.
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
  std::string damage_;  // Why stored samples were lost, until a row of `gaps` records it.
  // The end of the last batch, at which a database that replaces a lost one starts.
  Time last_batch_;
  std::string gap_reason_ = "the service was not running, or was reloading";
};

}  // namespace ocs

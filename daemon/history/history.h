// Keeps the database within its limits, and in working order. No fault of the disk or the file
// throws: the history pauses, and tries again with the next batch.
#pragma once

#include "daemon/history/writer.h"
#include "daemon/linux/clock.h"

namespace ocs {

struct Retention {
  Time max_age = 7 * 24 * 3600 * kSecond;
  std::uint64_t max_bytes = 500'000'000;
};

[[nodiscard]] std::string history_path(const std::string& state_directory);
// Opens the history for queries of the current schema. It writes nothing that needs room on the
// disk.
[[nodiscard]] Database open_history_to_read(const std::string& path);

class History {
 public:
  struct State {
    std::string pause;  // It says why nothing is being stored, or is empty.
    bool readable = false;
    bool in_log = false;  // The last checkpoint failed, so the database file alone is not whole.
    std::uint64_t bytes = 0;
    std::uint64_t start = 0;
  };

  History(std::string path, Retention retention);

  // What a batch lacks.
  struct Loss {
    Time from;
    std::string reason;
    std::optional<std::uint32_t> owner{};
  };

  // Stores a batch in one transaction, which is on the disk when this returns.
  void add(const Batch& batch, std::span<const Loss> losses);
  // Looks for damage, after a reader has met some.
  void check();
  // Says whether the database file now has everything.
  bool checkpoint();
  // Closes the database, and leaves it as one whole file.
  void close();
  [[nodiscard]] const State& state() const { return state_; }

 private:
  template <typename Work>
  void attempt(Work work);
  void open();
  void examine_unwritable();
  void set_aside(const std::string& reason);

  void expire(std::uint64_t unix_now);
  void delete_before(std::uint64_t time);

  std::string path_;
  Retention retention_;
  std::optional<Database> database_;
  std::optional<HistoryWriter> writer_;
  State state_;
  std::string damage_;       // It says what lost stored samples, until a gap records that.
  Time last_batch_ = now();  // A new database starts at this time.
  std::string gap_reason_ = "the service was not running, or was reloading";
};

}  // namespace ocs

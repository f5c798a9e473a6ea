#pragma once

#include "daemon/history/writer.h"

namespace ocs {

struct Retention {
  Time max_age = 7 * 24 * 3600 * kSecond;
  std::uint64_t max_bytes = 500'000'000;
};

[[nodiscard]] std::string history_path(const std::string& state_directory);

// Keeps the database within its limits, and in working order. No fault of the disk or the file
// throws: the history pauses, and tries again with the next harvest.
class History {
 public:
  struct State {
    std::string pause;  // Why nothing is being stored, or empty.
    bool readable = false;
    bool in_log = false;  // The last checkpoint failed, so the database file alone is not whole.
    std::uint64_t bytes = 0;
    std::uint64_t start = 0;
  };

  History(std::string path, Retention retention);

  // What a harvest lacks.
  struct Loss {
    Time from;
    std::string reason;
    std::optional<std::uint32_t> owner{};
  };

  // One transaction, which is on the disk when this returns. A checkpoint follows it.
  void add(const Harvest& harvest, const FrameNames& names, Time interval,
           std::span<const Loss> losses);
  // For when a reader has met damage.
  void check();
  // Says whether the database file now has everything.
  bool checkpoint();
  // Leaves one whole file.
  void close();
  [[nodiscard]] const State& state() const { return state_; }

 private:
  template <typename Work>
  void attempt(Work work);
  void open();
  void set_aside(const std::string& reason);

  void expire(std::uint64_t unix_now);
  void delete_before(std::uint64_t time);

  std::string path_;
  Retention retention_;
  std::optional<Database> database_;
  std::optional<HistoryWriter> writer_;
  State state_;
  std::string damage_;         // What has lost stored samples, until a gap records it.
  Time last_harvest_ = now();  // Where a new database starts.
  std::string gap_reason_ =
      "the service was not running, or was reloading";  // Of the time since the last write.
};

}  // namespace ocs

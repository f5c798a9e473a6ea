// Keeps the largest of the copies that are made of a command's heaps. Each copy is only marked,
// which tells how much it reaches, and the one that reaches most is analysed at the end.
#pragma once

#include "daemon/snapshot/analyser.h"
#include "daemon/snapshot/peak_schedule.h"
#include "daemon/snapshot/retainer_batch.h"

namespace ocs {

class LargestCopy {
 public:
  struct Copy {
    std::shared_ptr<Analyser> analyser;      // The analyser has the copy until `snapshot` is made.
    std::shared_ptr<PeakSchedule> schedule;  // The schedule is told how much the copy reaches.
    CopyFacts facts;
    std::uint64_t resident_bytes = 0;
    bool is_memory_short = false;
    std::uint64_t retained_bytes = 0;
    std::optional<heap::HeapSnapshot> snapshot{};
  };

  // A process that is smaller than the largest heap so far cannot have a larger one.
  [[nodiscard]] bool could_be_beaten(std::uint64_t resident) const {
    return !largest_ || resident >= std::min(largest_->retained_bytes, largest_->resident_bytes);
  }
  // Starts to measure an analyser's latest copy. No other may be being measured.
  void start_measuring(Copy copy);
  // Returns the analyser that is measuring a copy, or null.
  [[nodiscard]] const Analyser* measurer() const {
    return measuring_ ? measuring_->analyser.get() : nullptr;
  }
  // Keeps the copy that is being measured if it is the largest, and frees the copies that have
  // lost.
  void finish_measuring(const Waiter& wait);
  // Replaces the largest copy by its snapshot, which takes next to no memory.
  void analyse(const Waiter& wait);

  // Notes a snapshot that failed. Without `had_heap`, the runtime may just not have started yet.
  void note_failure(const Error& error, std::uint64_t resident, bool had_heap = true);
  // Returns the largest snapshot, if there is any. Throws if there were only failures.
  [[nodiscard]] std::optional<SnapshotResult> finish(const Waiter& wait) &&;

 private:
  struct Failure {
    Error error;
    std::uint64_t resident_bytes;
    bool had_heap;
  };

  std::optional<Copy> measuring_;
  std::optional<Copy> largest_;
  std::optional<Copy> analysed_;    // The largest of the copies that have been analysed.
  std::optional<Failure> failure_;  // The failure at the largest resident size.
};

}  // namespace ocs

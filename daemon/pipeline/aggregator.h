// Adds walked samples to a batch.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "daemon/model/batch.h"
#include "daemon/pipeline/assembler.h"
#include "daemon/process/address_space.h"
#include "symbolizer/model/recursion.h"

namespace ocs {

struct Tally {
  std::uint64_t samples = 0;
  std::uint64_t weight = 0;
  std::uint64_t deferred_samples = 0;
  std::uint64_t frames = 0;
  std::uint64_t max_depth = 0;
  std::array<std::uint64_t, OCS_STATUS_COUNT> weight_by_status{};

  [[nodiscard]] std::uint64_t incomplete() const { return weight - weight_by_status[OCS_COMPLETE]; }
};

// Stores each distinct stack once, and each sample as a time, a stack and a weight.
class Aggregator {
 public:
  // Unless recursion is kept, deep stacks are folded by address as they come, which loses nothing
  // that folding or collapsing by function would keep.
  Aggregator(Batch& batch, Recursion recursion)
      : batch_(batch), folds_(recursion != Recursion::kKeep) {}

  // `layout` is what the process had mapped when its user stack was read.
  void add(const Walk& walk, const Layout& layout,
           const std::shared_ptr<RecordedProcess>& recorded);
  // Includes a process in the batch, even if it has no samples.
  SampledProcess& list(const std::shared_ptr<RecordedProcess>& recorded);

  // Starts a new batch. The tallies go on.
  [[nodiscard]] Batch take();
  // Moves the samples that have a frame that `must_wait` from `batch` back into the current batch.
  // Returns whether there were any.
  bool take_back(Batch& batch, const std::function<bool(FrameKey)>& must_wait);

  [[nodiscard]] const Tally& tally(SeriesId series) const { return tallies_[series]; }

 private:
  // Turns the tokens into frames_, leaf first, and returns how the stack ends.
  ocs_status expand(const Walk& walk, const Layout& layout);
  void count(const Walk& walk, ocs_status status);
  void repeat(std::size_t period, std::size_t count);

  Batch& batch_;
  bool folds_;
  BySeries<Tally> tallies_;
  // It gives the index in the batch.
  std::unordered_map<const RecordedProcess*, std::size_t> listed_;
  std::vector<FrameKey> frames_;
  std::size_t skipped_ = 0;  // This many repeated frames were left out of frames_.
};

}  // namespace ocs

// Adds walked samples to a batch.
#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "daemon/model/statistics.h"
#include "daemon/pipeline/assembler.h"
#include "daemon/process/address_space.h"
#include "symbolizer/model/recursion.h"

namespace ocs {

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
  bool take_back(Batch& batch, const std::function<bool(const FrameKey&)>& must_wait);

  [[nodiscard]] const Tally& tally(SeriesId series) const { return tallies_[series]; }

 private:
  // Turns the tokens into frames_, leaf first, and returns how the stack ends.
  ocs_status expand(const Walk& walk, const Layout& layout);
  void count(const Walk& walk, ocs_status status);
  RawFrameId intern(const FrameKey& key);
  void repeat(std::size_t period, std::size_t count);

  Batch& batch_;
  bool folds_;
  BySeries<Tally> tallies_;
  // Maps each process of the current batch to its index there.
  std::unordered_map<const RecordedProcess*, std::size_t> listed_;
  std::unordered_map<FrameKey, RawFrameId> frame_ids_;
  std::vector<RawFrameId> frames_;
  std::size_t skipped_ = 0;  // This many repeated frames were left out of frames_.
};

}  // namespace ocs

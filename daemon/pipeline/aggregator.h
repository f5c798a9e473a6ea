// Adds samples to a batch, once their stacks have been unwound.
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
  // Unless `recursion` is kKeep, deep recursions are folded by address as samples arrive. The later
  // folding or collapsing by function would discard the same frames.
  Aggregator(Batch& batch, Recursion recursion)
      : batch_(batch), folds_(recursion != Recursion::kKeep) {}

  // Adds a sample to the batch. `layout` is what the process had mapped when its stack was read.
  void add(const Walk& walk, const Layout& layout,
           const std::shared_ptr<RecordedProcess>& recorded);
  // Includes a process in the batch, even if it has no samples.
  SampledProcess& list(const std::shared_ptr<RecordedProcess>& recorded);

  // Returns the current batch, and starts a new one. The tallies are not reset.
  [[nodiscard]] Batch take();
  // Moves each sample with a frame for which `must_wait` holds from `batch` back into the current
  // batch. Returns whether any sample was moved.
  bool take_back(Batch& batch, const std::function<bool(const FrameKey&)>& must_wait);

  [[nodiscard]] const Tally& tally(SeriesId series) const { return tallies_[series]; }

 private:
  // Decodes a sample's tokens into `frames_`, leaf first. Returns why the stack walk ended.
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
  std::size_t skipped_ = 0;  // The number of recursive frames that were left out of `frames_`.
};

}  // namespace ocs

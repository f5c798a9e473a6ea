#pragma once

#include <array>
#include <functional>
#include <vector>

#include "daemon/capture/address_space.h"
#include "daemon/capture/assembler.h"
#include "daemon/capture/frame_key.h"
#include "daemon/capture/lifetime.h"
#include "symbolizer/profile/recursion.h"

namespace ocs {

using RawStacks = PrefixTree<RawStackId, FrameKey>;

struct Tally {
  std::uint64_t samples = 0;
  std::uint64_t weight = 0;
  std::uint64_t late_samples = 0;
  std::uint64_t frames = 0;
  std::uint64_t max_depth = 0;
  std::array<std::uint64_t, OCS_STATUS_COUNT> weight_by_status{};

  [[nodiscard]] std::uint64_t incomplete() const { return weight - weight_by_status[OCS_COMPLETE]; }
};

// What was sampled in some time.
struct Harvest {
  RawStacks stacks;
  std::vector<std::pair<std::shared_ptr<Lifetime>, std::map<Pid, Thread>>> processes;
};

// Stores each distinct stack once, and each sample as a time, a stack and a weight.
class Aggregator {
 public:
  // Unless recursion is kept, deep stacks are folded by address as they come, which loses nothing
  // that folding or collapsing by function would keep.
  explicit Aggregator(Recursion recursion) : folds_(recursion != Recursion::kKeep) {}

  // `layout` is what the process had mapped when its user stack was read.
  void add(const Walk& walk, const Layout& layout, const std::shared_ptr<Lifetime>& lifetime);
  // Includes a process in the results, even if it has no samples.
  void list(const std::shared_ptr<Lifetime>& lifetime);

  // Starts afresh, but for the tally.
  [[nodiscard]] Harvest take();
  // Takes back from a harvest the samples with a frame that `must_wait`. Says whether there were
  // any.
  bool take_back(Harvest& harvest, const std::function<bool(FrameKey)>& must_wait);

  [[nodiscard]] const RawStacks& stacks() const { return stacks_; }
  [[nodiscard]] const Tally& tally() const { return tally_; }
  [[nodiscard]] const std::vector<std::shared_ptr<Lifetime>>& lifetimes() const {
    return lifetimes_;
  }

 private:
  // Fills frames_, leaf first, and returns how the stack ends.
  ocs_status expand(const Walk& walk, const Layout& layout);
  void count(const Walk& walk, ocs_status status);
  void repeat(std::size_t period, std::size_t count);

  bool folds_;
  RawStacks stacks_;
  Tally tally_;
  std::vector<std::shared_ptr<Lifetime>> lifetimes_;
  std::vector<FrameKey> frames_;
  std::size_t skipped_ = 0;  // Repeats left out of frames_.
};

}  // namespace ocs

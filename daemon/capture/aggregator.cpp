#include "daemon/capture/aggregator.h"

#include "symbolizer/profile/depth_first.h"

namespace ocs {
namespace {

// Adds to the innermost user frame what else the sample knows of it. OCaml code goes without the
// collector's phase, which would only triple its frames.
std::uint64_t leaf_offset(const Walk& walk, const CodeFile& file, std::uint64_t offset) {
  if (walk.source == OCS_FROM_MINOR_HEAP) return with_word(offset, walk.word);
  if (walk.source != OCS_FROM_TIMER || walk.word == 0 || !file.outline) return offset;
  if (file.outline->runtime.compiled_code.contains(file.outline->address_of(offset, 1).value_or(0)))
    return offset;
  if (walk.word - 1 == ocaml::kPhaseMark) return with_word(offset, kWhileMarking);
  return walk.word - 1 == ocaml::kPhaseSweep ? with_word(offset, kWhileSweeping) : offset;
}

}  // namespace

void Aggregator::repeat(std::size_t period, std::size_t count) {
  // Whole periods beyond what makes a stack deep would only be folded away again.
  if (folds_ && count > kFoldAbove + period) {
    const std::size_t surplus = (count - kFoldAbove) / period * period;
    skipped_ += surplus;
    count -= surplus;
  }
  std::size_t next = frames_.size();
  frames_.resize(next + count);
  for (; next < frames_.size(); next++) frames_[next] = frames_[next - period];
}

ocs_status Aggregator::expand(const Walk& walk, const Layout& layout) {
  frames_.clear();
  skipped_ = 0;
  const Mapping* mapping = nullptr;
  for (const std::uint64_t token : walk.tokens) {
    if (ocs_token_tag(token) == OCS_TAG_KERNEL) {
      // All but the first are return addresses.
      frames_.push_back(FrameKey{frames_.empty() ? token : token - 1});
    } else if (ocs_token_tag(token) == OCS_TAG_REPEAT) {
      const std::size_t period = ocs_repeat_period(token);
      if (period == 0 || period > frames_.size()) return OCS_UNREADABLE_STACK;
      repeat(period, ocs_repeat_count(token));
    } else {
      const std::uint64_t address = ocs_token_address(token) - 1;
      const bool is_leaf = mapping == nullptr;
      if (is_leaf || address < mapping->start || address >= mapping->end) {
        mapping = find_mapping(layout, address);
        // The kernel walked this frame by the table of what was here before.
        if (mapping == nullptr || mapping->from > walk.as_of) return OCS_CODE_REPLACED;
      }
      const std::uint64_t offset = address - mapping->start + mapping->offset;
      frames_.push_back(frame_key(mapping->file->id,
                                  is_leaf ? leaf_offset(walk, *mapping->file, offset) : offset));
    }
  }
  // Every stack needs a frame, if only the label that marks it.
  return frames_.empty() && walk.status == OCS_COMPLETE ? OCS_UNREADABLE_STACK : walk.status;
}

void Aggregator::count(const Walk& walk, ocs_status status) {
  const std::size_t depth = frames_.size() + skipped_;
  tally_.samples++;
  tally_.late_samples += walk.snapshot ? 1U : 0U;
  tally_.weight += walk.weight;
  tally_.weight_by_status.at(status) += walk.weight;
  tally_.frames += depth;
  tally_.max_depth = std::max(tally_.max_depth, depth);
}

void Aggregator::add(const Walk& walk, const Layout& layout,
                     const std::shared_ptr<Lifetime>& lifetime) {
  const ocs_status status = expand(walk, layout);
  if (walk.source == OCS_FROM_TIMER) count(walk, status);
  if (status != OCS_COMPLETE) frames_.push_back(FrameKey{status});
  std::ranges::reverse(frames_);
  if (folds_) fold_recursion(frames_, kFoldedFrames, bits_of);

  list(lifetime);
  lifetime->note_owner(walk.header.owner);
  Thread& thread = lifetime->threads[walk.header.tid];
  if (thread.samples.empty() || thread.samples.back().time < walk.header.time)
    thread.name = walk.thread_name;
  const RawStackId stack = stacks_.intern(frames_);
  if (walk.source == OCS_FROM_TIMER) {
    thread.samples.push_back({walk.header.time, stack, walk.weight});
  } else {
    thread.allocations.push_back(
        {walk.header.time, walk.bytes * walk.weight, stack, walk.source == OCS_FROM_MAJOR_HEAP});
  }
}

void Aggregator::list(const std::shared_ptr<Lifetime>& lifetime) {
  if (!std::exchange(lifetime->listed, true)) lifetimes_.push_back(lifetime);
}

Harvest Aggregator::take() {
  Harvest harvest{std::exchange(stacks_, {}), {}};
  for (const auto& lifetime : std::exchange(lifetimes_, {})) {
    lifetime->listed = false;
    harvest.processes.emplace_back(lifetime, std::exchange(lifetime->threads, {}));
  }
  return harvest;
}

bool Aggregator::take_back(Harvest& harvest, const std::function<bool(FrameKey)>& must_wait) {
  const auto waiting_frames = fold_paths(harvest.stacks, 0U, [&](unsigned above, FrameKey key) {
    return above + (must_wait(key) ? 1U : 0U);
  });
  bool any = false;
  for (auto& [lifetime, threads] : harvest.processes) {
    for (auto& [tid, thread] : threads) {
      std::vector<RawSample> ready;
      for (const RawSample& sample : thread.samples) {
        if (waiting_frames[sample.stack] == 0) {
          ready.push_back(sample);
          continue;
        }
        any = true;
        list(lifetime);
        Thread& kept = lifetime->threads[tid];
        if (kept.samples.empty()) kept.name = thread.name;
        kept.samples.push_back(
            {sample.time, stacks_.intern(harvest.stacks.path(sample.stack)), sample.weight});
      }
      thread.samples = std::move(ready);
    }
    std::erase_if(threads, [](const auto& entry) { return entry.second.samples.empty(); });
  }
  return any;
}

}  // namespace ocs

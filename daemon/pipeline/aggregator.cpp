#include "daemon/pipeline/aggregator.h"

#include "symbolizer/model/depth_first.h"

namespace ocs {
namespace {

// Returns the leaf frame's detail. The GC's phase is dropped for a leaf in OCaml code, where it
// would only multiply the distinct frames.
std::uint16_t leaf_detail(const Walk& walk, const CodeFile& file, std::uint64_t offset) {
  const bool is_needless =
      walk.detail >= OCS_FIRST_GC_PHASE && file.info &&
      file.info->runtime.compiled_code.contains(file.info->address_of(offset, 1).value_or(0));
  return static_cast<std::uint16_t>(is_needless ? 0 : walk.detail % OCS_DETAILS);
}

}  // namespace

RawFrameId Aggregator::intern(const FrameKey& key) {
  const auto [entry, added] = frame_ids_.try_emplace(key);
  if (added) entry->second = batch_.frames.add({key});
  return entry->second;
}

void Aggregator::repeat(std::size_t period, std::size_t count) {
  // Repetitions of a recursion beyond kFoldAbove frames are skipped, as folding would remove them.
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
      // A kernel frame other than the leaf is a return address, which is one past its call.
      frames_.push_back(
          intern({.kind = FrameKey::Kind::kKernel, .value = frames_.empty() ? token : token - 1}));
    } else if (ocs_token_tag(token) == OCS_TAG_REPEAT) {
      const std::size_t period = ocs_repeat_period(token);
      if (period == 0 || period > frames_.size()) return OCS_UNREADABLE_STACK;
      repeat(period, ocs_repeat_count(token));
    } else if (ocs_token_tag(token) == OCS_TAG_LABEL) {
      frames_.push_back(intern(
          {.kind = FrameKey::Kind::kLabel, .value = ocs_token_address(token) % OCS_LABEL_COUNT}));
    } else {
      const std::uint64_t address = ocs_token_address(token) - 1;
      const bool is_leaf = mapping == nullptr;
      if (is_leaf || address < mapping->start || address >= mapping->end) {
        mapping = find_mapping(layout, address);
        // If the mapping is newer than the list that the BPF walker used, the frame was unwound
        // with the table of the code that was there before.
        if (mapping == nullptr || mapping->from > walk.as_of) return OCS_CODE_REPLACED;
      }
      const std::uint64_t offset = address - mapping->start + mapping->offset;
      FrameKey key{.file = mapping->file->id, .value = offset};
      if (is_leaf) key.detail = leaf_detail(walk, *mapping->file, offset);
      if (ocs_token_tag(token) == OCS_TAG_AWAITER) key.detail = OCS_AWAITER;
      frames_.push_back(intern(key));
    }
  }
  // A stack with no frames is marked incomplete, so that it has at least the frame of that mark.
  return frames_.empty() && walk.status == OCS_COMPLETE ? OCS_UNREADABLE_STACK : walk.status;
}

void Aggregator::count(const Walk& walk, ocs_status status) {
  const std::size_t depth = frames_.size() + skipped_;
  Tally& tally = tallies_[walk.series];
  tally.samples++;
  tally.deferred_samples += walk.stack_copy ? 1U : 0U;
  tally.weight += walk.weight;
  tally.weight_by_status.at(status) += walk.weight;
  tally.frames += depth;
  tally.max_depth = std::max(tally.max_depth, depth);
}

void Aggregator::add(const Walk& walk, const Layout& layout,
                     const std::shared_ptr<RecordedProcess>& recorded) {
  const ocs_status status = expand(walk, layout);
  count(walk, status);
  if (status != OCS_COMPLETE)
    frames_.push_back(intern({.kind = FrameKey::Kind::kIncomplete, .value = status}));
  std::ranges::reverse(frames_);
  if (folds_ && frames_.size() > kFoldAbove)
    fold_recursion(frames_, intern({FrameKey::Kind::kFolded}),
                   [](RawFrameId id) { return index_of(id); });

  recorded->note_owner(walk.header.owner);
  Thread& thread = list(recorded).threads[walk.header.tid];
  std::vector<RawSample>& samples = thread.series[walk.series];
  if (samples.empty() || samples.back().time < walk.header.time) thread.name = walk.thread_name;
  const RawStackId stack = batch_.stacks.intern(frames_);
  const std::uint64_t queued = walk.queued * walk.weight;
  const auto labels = static_cast<Labels>(walk.weight == 1 ? walk.labels : walk.labels & ~kCounted);
  if (walk.queued < walk.value)
    samples.push_back(
        {walk.header.time - queued, walk.value * walk.weight - queued, stack, labels});
  if (queued != 0) samples.push_back({walk.header.time, queued, stack, labels_of(WaitCause::kCpu)});
}

SampledProcess& Aggregator::list(const std::shared_ptr<RecordedProcess>& recorded) {
  const auto [entry, added] = listed_.try_emplace(recorded.get(), batch_.processes.size());
  if (added) batch_.processes.push_back({recorded});
  return batch_.processes[entry->second];
}

Batch Aggregator::take() {
  listed_.clear();
  frame_ids_.clear();
  return std::exchange(batch_, {});
}

bool Aggregator::take_back(Batch& batch, const std::function<bool(const FrameKey&)>& must_wait) {
  const auto waiting_frames = fold_paths(batch.stacks, 0U, [&](unsigned above, RawFrameId id) {
    return above + (must_wait(batch.frames[id].key) ? 1U : 0U);
  });
  const auto is_ready = [&](const RawSample& sample) { return waiting_frames[sample.stack] == 0; };
  bool any = false;
  for (auto& [recorded, threads] : batch.processes) {
    for (auto& [tid, thread] : threads) {
      for (const SeriesId id : kSeriesIds) {
        for (RawSample sample : thread.series[id]) {
          if (is_ready(sample)) continue;
          any = true;
          frames_ = batch.stacks.path(sample.stack);
          for (RawFrameId& frame : frames_) frame = intern(batch.frames[frame].key);
          sample.stack = batch_.stacks.intern(frames_);
          list(recorded)
              .threads.try_emplace(tid, Thread{thread.name, {}})
              .first->second.series[id]
              .push_back(sample);
        }
        std::erase_if(thread.series[id], std::not_fn(is_ready));
      }
    }
  }
  return any;
}

}  // namespace ocs

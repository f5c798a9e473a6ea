#include "daemon/estimator/unmarshalling.h"

#include <numeric>

#include "symbolizer/ocaml/runtime_functions.h"

namespace ocs {
namespace {

// The runtime's counts are read about this often, so they cannot tell closer ticks apart.
constexpr Time kLongestGapInRun = 20 * kMillisecond;
// Marshal is no faster than this, so any more bytes were allocated in some other way.
constexpr std::uint64_t kMostBytesPerNs = 10;

struct Tick {
  Thread* thread;
  RawSample sample;  // The sample's stack ends at the runtime's function that unmarshals.
  bool has_block;
};

std::vector<Tick> find_ticks(const Batch& batch, SampledProcess& process,
                             const BlockLifetimes& lifetimes) {
  // Marshal's own frames are few, and those of a page fault below them a few dozen.
  constexpr int kMostFrames = 64;
  std::vector<Tick> ticks;
  for (auto& [tid, thread] : process.threads) {
    for (RawSample sample : thread.series[SeriesId::kCpu]) {
      for (int i = 0; i < kMostFrames && sample.stack != kNone<RawStackId>; i++) {
        const Location& location = batch.frames[batch.stacks[sample.stack].key].location;
        if (location.role == Role::kOCaml || location.role == Role::kMinorGc ||
            location.role == Role::kMajorGc)
          break;
        if (ocaml::unmarshals(location.frames.front().function)) {
          ticks.push_back(
              {&thread, sample, lifetimes.contains({sample.time, process.process->pid})});
          break;
        }
        sample.stack = batch.stacks.parent_of(sample.stack);
      }
    }
  }
  std::ranges::sort(ticks, {}, [](const Tick& tick) { return tick.sample.time; });
  return ticks;
}

// Returns the bytes that no sample stands for as of each reading. During a minor collection the
// count includes the words being promoted, so each reading is capped by the later ones.
std::vector<std::int64_t> count_unseen(const SampledProcess& process,
                                       std::span<const HeapReading> readings) {
  std::vector<std::int64_t> unseen(readings.size() + 1);
  for (const auto& [tid, thread] : process.threads) {
    for (const RawSample& sample : thread.series[SeriesId::kAllocation]) {
      const auto next = std::ranges::lower_bound(readings, sample.time, {}, &HeapReading::time);
      if ((sample.labels & kInMajorHeap) != 0)
        unseen[static_cast<std::size_t>(next - readings.begin())] -=
            static_cast<std::int64_t>(sample.weight);
    }
  }
  unseen.pop_back();
  std::partial_sum(unseen.begin(), unseen.end(), unseen.begin());
  for (std::size_t i = unseen.size(); i-- > 0;) {
    unseen[i] += readings[i].major;
    if (i + 1 < unseen.size()) unseen[i] = std::min(unseen[i], unseen[i + 1]);
  }
  return unseen;
}

}  // namespace

// A run of ticks gets what has been counted since the run before it, so that values which are
// quicker to read per byte get no less. Only a tick with a block can count for live bytes.
std::uint64_t add_unmarshalling_samples(const Batch& batch, SampledProcess& process,
                                        std::span<const HeapReading> readings,
                                        const BlockLifetimes& lifetimes) {
  const std::vector<Tick> ticks = find_ticks(batch, process, lifetimes);
  const std::vector<std::int64_t> unseen = count_unseen(process, readings);
  std::int64_t counted = 0;
  std::uint64_t added = 0;
  for (auto first = ticks.begin(); first != ticks.end();) {
    auto last = std::adjacent_find(first, ticks.end(), [](const Tick& a, const Tick& b) {
      return b.sample.time - a.sample.time > kLongestGapInRun;
    });
    if (last != ticks.end()) ++last;
    std::vector<Tick> run(std::exchange(first, last), last);
    if (std::ranges::any_of(run, &Tick::has_block))
      std::erase_if(run, std::not_fn(&Tick::has_block));
    const auto reading = std::ranges::upper_bound(
        readings, last == ticks.end() ? kForever : run.back().sample.time + batch.interval, {},
        &HeapReading::time);
    const std::int64_t so_far = unseen.at(
        std::min(static_cast<std::size_t>(reading - readings.begin()), unseen.size() - 1));
    if (so_far <= counted) continue;
    std::uint64_t intervals = 0;
    for (const Tick& tick : run) intervals += tick.sample.weight;
    const std::uint64_t bytes_per_interval = std::min(
        static_cast<std::uint64_t>(so_far - std::exchange(counted, so_far)) / intervals + 1,
        kMostBytesPerNs * batch.interval);
    for (const auto& [thread, sample, has_block] : run) {
      thread->series[SeriesId::kAllocation].push_back(
          {sample.time, sample.weight * bytes_per_interval, sample.stack, kInMajorHeap});
    }
    added += intervals * bytes_per_interval;
  }
  return added;
}

}  // namespace ocs

#include "daemon/estimator/live_bytes.h"

#include <cmath>
#include <set>

#include "daemon/estimator/root_shares.h"

namespace ocs {
namespace {

// The row of the blocks that neither a census nor a major cycle has shown to be alive or dead.
constexpr const char* kUnsettled = "[unsettled]";

// Returns the mean weight of the inexact samples, weighted by their bytes.
class TypicalWeight {
 public:
  void add(const RawSample& sample) {
    if ((sample.labels & kCounted) != 0) return;
    sum_ += static_cast<double>(sample.weight);
    squares_ += std::pow(static_cast<double>(sample.weight), 2);
  }
  [[nodiscard]] double value() const { return sum_ == 0 ? 0 : squares_ / sum_; }

 private:
  double sum_ = 0;
  double squares_ = 0;
};

class Settler {
 public:
  Settler(Batch& batch, SampledProcess& process, const WatchedProgram& program,
          BlockLifetimes& lifetimes)
      : batch_(batch),
        process_(process),
        program_(program),
        start_(std::max(program.start, batch.start)),
        end_(std::max(std::min({program.exec, program.process->end.value_or(kForever), batch.end}),
                      start_ + 1)) {
    TypicalWeight all;
    TypicalWeight old;
    for (auto& [tid, thread] : process.threads) {
      for (const RawSample& sample : thread.series[SeriesId::kAllocation]) {
        if (sample.time < program.start || sample.time >= program.exec) continue;
        all.add(sample);
        if (is_in_major_heap(sample)) old.add(sample);
        blocks_.push_back({&thread, &sample, &lifetimes[{sample.time, program.process->pid}]});
      }
    }
    std::ranges::sort(blocks_, {}, [](const Sampled& block) { return block.sample->time; });
    typical_weight_ = old.value() != 0 ? old.value() : all.value();
    AllocationSampling& sampling = batch.sampling;
    sampling.sample_bytes =
        std::max(sampling.sample_bytes, static_cast<std::uint64_t>(all.value()));
    sampling.old_sample_bytes =
        std::max(sampling.old_sample_bytes, static_cast<std::uint64_t>(typical_weight_));
  }

  double run() {
    const std::vector<Census>& censuses = program_.log.censuses;
    const auto time_of = [&](std::size_t i) {
      return std::clamp(censuses[i].time, start_, end_ - 1);
    };
    for (std::size_t i = 0; i < censuses.size(); i++) {
      const bool is_last = i + 1 == censuses.size();
      window_ = {time_of(i), !is_last                   ? time_of(i + 1)
                             : program_.log.is_complete ? end_
                                                        : time_of(i) + 1};
      settle(censuses[i], program_.has_older_blocks && i == 0, is_last && program_.log.is_complete);
    }
    return program_.log.is_complete ? 0 : add_unsettled();
  }

 private:
  struct Sampled {
    Thread* thread;
    const RawSample* sample;
    BlockLifetime* life;
    // The last census that found the block alive: its time, the root, and the sample's share.
    Time seen_at = 0;
    std::string_view root{};
    double root_bytes = 0;
    double bytes = 0;
    double latest_bytes = 0;  // The sample's share at the latest census.
  };

  [[nodiscard]] std::string_view function_of(const RawSample& sample) const {
    for (RawStackId id = sample.stack; id != kNone<RawStackId>; id = batch_.stacks.parent_of(id)) {
      const Location& location = batch_.frames[batch_.stacks[id].key].location;
      if (location.role == Role::kOCaml) return location.frames.back().function;
    }
    return {};
  }

  std::uint32_t add_stratum(Stratum stratum) {
    batch_.sampling.strata.push_back(stratum);
    return static_cast<std::uint32_t>(batch_.sampling.strata.size() - 1);
  }

  // Returns the weight that the sample has been given, which is a whole number of bytes.
  std::uint64_t add(Thread& thread, RawSample sample, double bytes, std::uint32_t stratum,
                    Labels labels, bool is_at_end) const {
    sample.weight = static_cast<std::uint64_t>(std::llround(std::max(bytes, 0.0)));
    sample.labels =
        labels | kInStratum | (is_at_end && program_.exec == kForever ? kAliveAtEnd : 0);
    sample.stratum = stratum;
    if (sample.weight != 0) thread.series[SeriesId::kLiveBytes].push_back(sample);
    return sample.weight;
  }

  // Bytes that no sample stands for have a stack of one frame, and no known time of allocation.
  void add_row(const SourceFrame& label, double bytes, std::uint32_t stratum, Labels labels,
               bool is_at_end) {
    if (bytes < 1) return;
    const auto [stack, added] = row_stacks_.try_emplace(label.function);
    if (added)
      stack->second =
          batch_.stacks.intern(kNone<RawStackId>, batch_.frames.add({{}, {.frames = {label}}}));
    const RecordedProcess& recorded = *program_.process;
    Thread& main =
        process_.threads.try_emplace(recorded.pid, Thread{recorded.program, {}}).first->second;
    add(main, {start_, 0, stack->second}, bytes, stratum, labels, is_at_end);
  }

  // Notes what a census has found of each sampled block, and returns those that it has reached.
  std::vector<std::pair<std::size_t, std::size_t>> bind(const Census& census) {
    std::vector<std::pair<std::size_t, std::size_t>> reached;
    for (const auto [time, root] : census.bindings) {
      const auto block = std::ranges::lower_bound(
          blocks_, time, {}, [](const Sampled& each) { return each.sample->time; });
      if (block == blocks_.end() || block->sample->time != time) continue;
      BlockLifetime& life = *block->life;
      if (root >= census.roots.size()) {
        if (!life.has_died() || life.dead_at > census.time) life.dead_at = census.time;
        continue;
      }
      life.alive_at = std::max(life.alive_at, block->seen_at = census.time);
      block->root = census.roots[root].label.function;
      block->root_bytes = static_cast<double>(census.roots[root].bytes);
      reached.emplace_back(block - blocks_.begin(), root);
    }
    return reached;
  }

  // Adds the samples that an earlier census has bound to the roots, and that this one has not seen.
  void add_earlier_claims(const Census& census, std::span<RootEvidence> evidence) {
    for (; promoted_to_ < blocks_.size() && blocks_[promoted_to_].sample->time < census.time;
         promoted_to_++) {
      const RawSample& sample = *blocks_[promoted_to_].sample;
      if (is_in_major_heap(sample))
        last_promotions_[std::string(function_of(sample))] = sample.time;
    }
    std::map<std::string_view, RootEvidence*> by_name;
    for (std::size_t i = 0; i < evidence.size(); i++)
      by_name[census.roots[i].label.function] = &evidence[i];
    for (const std::size_t index : ever_seen_) {
      const Sampled& block = blocks_[index];
      const auto root = by_name.find(block.root);
      if (block.seen_at == census.time || root == by_name.end() || !is_in_major_heap(*block.sample))
        continue;
      const Claim claim{index, static_cast<double>(block.sample->weight), block.bytes};
      if (!block.life->has_died() || block.life->dead_at > census.time) {
        root->second->lost.push_back(claim);
      } else if (std::abs(std::log2(root->second->bytes / block.root_bytes)) < 1 &&
                 last_promotions_[std::string(function_of(*block.sample))] > block.life->dead_at) {
        root->second->replaced.push_back(claim);
      }
    }
  }

  // A root that has shrunk has let go of so many of its old bytes for good.
  void cap_old_bytes(const std::string& name, RootEvidence& root) {
    double& older = older_bytes_[name];
    double old_bytes = older;
    for (const Claim& claim : root.lost) old_bytes += claim.bytes;
    const double kept = old_bytes > root.bytes ? std::max(root.bytes, 0.0) / old_bytes : 1;
    root.older_bytes = older *= kept;
    for (Claim& claim : root.lost) blocks_[claim.sample].bytes = claim.bytes *= kept;
  }

  void settle(const Census& census, bool is_baseline, bool is_at_end) {
    std::vector<RootEvidence> evidence(census.roots.size());
    rows_.clear();
    for (const std::size_t index : ever_seen_) blocks_[index].latest_bytes = 0;
    for (std::size_t i = 0; i < evidence.size(); i++) {
      const Census::Root& root = census.roots[i];
      (root.is_buffer ? rows_.emplace_back(&root.label, 0).second : evidence[i].bytes) =
          static_cast<double>(root.bytes);
    }
    const std::uint32_t exact = add_stratum(window_);
    for (const auto& [index, root] : bind(census)) {
      Sampled& block = blocks_[index];
      const auto weight = static_cast<double>(block.sample->weight);
      ever_seen_.insert(index);
      if ((block.sample->labels & kCounted) == 0) {
        evidence[root].seen.push_back({index, weight});
        continue;
      }
      evidence[root].bytes -= block.latest_bytes = block.bytes = weight;
      add(*block.thread, *block.sample, weight, exact, kCounted | kInMajorHeap, is_at_end);
    }
    add_earlier_claims(census, evidence);
    for (std::size_t i = 0; i < evidence.size(); i++) {
      if (is_baseline) older_bytes_[census.roots[i].label.function] = evidence[i].bytes;
      cap_old_bytes(census.roots[i].label.function, evidence[i]);
    }
    for (const RootShares& shares : share_roots(evidence, typical_weight_)) {
      for (const auto& [root, bytes] : shares.unclaimed)
        rows_.emplace_back(&census.roots[root].label, bytes);
      if (!shares.claims.empty()) add_claims(shares, census.time, is_at_end);
    }
    for (const auto& [label, bytes] : rows_) add_row(*label, bytes, exact, kCounted, is_at_end);
  }

  void add_claims(const RootShares& shares, Time census_time, bool is_at_end) {
    const std::uint32_t stratum = add_stratum(
        {window_.from, window_.until, 0, static_cast<std::uint64_t>(shares.unclaimed_new)});
    for (const Claim& claim : shares.claims) {
      Sampled& block = blocks_[claim.sample];
      block.latest_bytes = claim.bytes;
      if (block.seen_at == census_time) block.bytes = claim.bytes;
      batch_.sampling.strata[stratum].bytes +=
          add(*block.thread, *block.sample, claim.bytes, stratum, 0, is_at_end);
    }
  }

  // After the last census, its samples keep their shares until they die. A later one counts for its
  // stack as far as a major cycle has found it alive. Returns the bytes at the end.
  double add_unsettled() {
    const Time from = window_.until;
    double at_end = 0;
    double undecided = 0;
    for (const Sampled& block : blocks_) {
      const RawSample& sample = *block.sample;
      const BlockLifetime& life = *block.life;
      const bool is_later = sample.time >= from;
      if (!is_in_major_heap(sample) || (!is_later && block.latest_bytes == 0)) continue;
      const double bytes = is_later ? static_cast<double>(sample.weight) : block.latest_bytes;
      const bool is_at_end = is_later ? life.is_alive_at_end() : !life.has_died();
      const Stratum window{std::max(sample.time, from),
                           is_at_end ? end_ : std::min(life.alive_at, end_)};
      if (is_at_end || window.from < window.until)
        add(*block.thread, sample, bytes, add_stratum(window),
            sample.labels & (kCounted | kInMajorHeap), is_at_end);
      if (!life.has_died()) (is_at_end ? at_end : undecided) += bytes;
    }
    for (const auto& [label, bytes] : rows_) {
      add_row(*label, bytes, add_stratum({from, end_}), kCounted, true);
      at_end += bytes;
    }
    add_row({kUnsettled}, undecided, add_stratum({end_ - 1, end_}), 0, true);
    return at_end + undecided;
  }

  Batch& batch_;
  SampledProcess& process_;
  const WatchedProgram& program_;
  const Time start_;
  const Time end_;
  std::vector<Sampled> blocks_;  // The program's allocation samples, in time order.
  double typical_weight_ = 0;
  std::map<std::string, RawStackId> row_stacks_;

  Stratum window_;  // The time for which the latest census counts.
  std::vector<std::pair<const SourceFrame*, double>> rows_;  // Its bytes that have no sample.
  std::set<std::size_t> ever_seen_;
  std::map<std::string, double> older_bytes_;
  // The time of each function's last sample in the major heap, among the first `promoted_to_`.
  std::map<std::string, Time> last_promotions_;
  std::size_t promoted_to_ = 0;
};

}  // namespace

double add_live_bytes(Batch& batch, const WatchedProgram& program, BlockLifetimes& lifetimes) {
  const auto process =
      std::ranges::find(batch.processes, program.process, &SampledProcess::process);
  return process == batch.processes.end() ? 0 : Settler(batch, *process, program, lifetimes).run();
}

}  // namespace ocs

#include "daemon/model/turns.h"

#include "symbolizer/model/depth_first.h"
#include "symbolizer/ocaml/libraries.h"

namespace ocs {
namespace {

// A turn keeps the stack "[not sampled]" if its samples cover less than this part of it.
constexpr std::uint64_t kLeastSampledPart = 3;

struct LoopContext {
  FunctionId handler =
      kNone<FunctionId>;  // The innermost of the program's own functions in the loop.
  bool is_in_loop = false;
  bool is_polling = false;
  bool is_incomplete = false;
};

Table<StackId, LoopContext> loop_contexts_of(const Profile& profile) {
  return fold_paths(profile.stacks, LoopContext{}, [&](LoopContext context, FrameId id) {
    const Frame& frame = profile.frames[id];
    const std::string& name = profile.functions[frame.function].name;
    context.is_incomplete |= name.starts_with(kIncompletePrefix);
    if (frame.category != Category::kOCaml || ocaml::is_library_call(name)) return context;
    context.is_in_loop |= ocaml::runs_event_loop(name);
    context.is_polling = ocaml::is_poller(name);
    if ((context.is_in_loop || context.is_incomplete) && ocaml::is_programs_own(name))
      context.handler = frame.function;
    return context;
  });
}

// The time that a CPU sample or a wait stands for.
struct SampledSpan {
  Time start;
  Time end;
  Time weight;
  RawStackId stack;
  Labels labels;
  LoopContext context;
};

class TurnAttributor {
 public:
  TurnAttributor(const BuiltStacks& stacks, const Profile& profile)
      : stacks_(stacks), contexts_(loop_contexts_of(profile)), interval_(profile.interval_ns) {}

  void attribute(Thread& thread) const {
    std::vector<RawSample>& turns = thread.series[SeriesId::kTurn];
    std::ranges::sort(turns, {}, &RawSample::time);
    const std::vector<SampledSpan> spans = spans_of(thread);
    for (const RawSample& turn : std::exchange(turns, {})) {
      if ((turn.labels & kWaited) != 0) continue;
      Part part{turn.time - turn.weight, turn.time, (turn.labels & kStartUnseen) == 0};
      for (auto span = std::ranges::upper_bound(spans, part.start, {}, &SampledSpan::end);
           span != spans.end() && span->start < turn.time; ++span) {
        const bool is_idle =
            span->context.is_polling && span->start != span->end && !part.has_start;
        if (is_idle || !(span->context.is_in_loop || span->context.is_incomplete)) {
          part.end = part.sampled_until;
          finish(std::exchange(part, {span->end, turn.time, false}), turn, turns);
        } else if (part.has_start || span->context.is_in_loop) {
          part.add(*span);
        }
      }
      finish(part, turn, turns);
    }
  }

 private:
  // A part of a turn in which no sample is outside the loop.
  struct Part {
    Time start;
    Time end;
    bool has_start;  // A part that does not start with a poll starts with its first sample.
    Time sampled_until = 0;
    Time sampled = 0;
    std::map<FunctionId, std::map<std::pair<RawStackId, Labels>, Time>> by_handler{};

    void add(const SampledSpan& span) {
      if (!std::exchange(has_start, true)) start = std::max(start, span.start);
      sampled_until = std::min(span.end, end);
      const Time weight =
          span.start == span.end ? span.weight : sampled_until - std::max(span.start, start);
      sampled += weight;
      by_handler[span.context.handler][{span.stack, span.labels}] += weight;
    }
  };

  [[nodiscard]] std::vector<SampledSpan> spans_of(const Thread& thread) const {
    std::vector<SampledSpan> spans;
    const auto add = [&](const RawSample& sample, Time length, Time weight, Labels labels) {
      spans.push_back({sample.time - length, sample.time, weight, sample.stack, labels,
                       contexts_[stacks_[sample.stack]]});
    };
    for (const RawSample& tick : thread.series[SeriesId::kCpu])
      add(tick, 0, tick.weight * interval_, 0);
    for (const RawSample& wait : thread.series[SeriesId::kWait])
      add(wait, wait.weight, wait.weight, wait.labels | kWaited);
    std::ranges::sort(spans, {}, &SampledSpan::end);
    // A blocked call is not timed. It stands for the time since the thread was last seen.
    const std::ptrdiff_t timed = std::ssize(spans);
    Time last_seen = 0;
    for (const RawSample& each : thread.series[SeriesId::kTurn]) {
      const auto next = std::ranges::upper_bound(spans.begin(), spans.begin() + timed, each.time,
                                                 {}, &SampledSpan::end);
      if (next != spans.begin()) last_seen = std::max(last_seen, next[-1].end);
      if ((each.labels & kWaited) != 0)
        add(each, each.time - last_seen, each.time - last_seen, each.labels);
      last_seen = each.time;
    }
    std::ranges::inplace_merge(spans, spans.begin() + timed, {}, &SampledSpan::end);
    return spans;
  }

  static void finish(const Part& part, RawSample turn, std::vector<RawSample>& turns) {
    if (!part.has_start || part.end < part.start + kShortestStall) return;
    turn = {part.end, part.end - part.start, turn.stack};
    Time most = 0;
    for (const auto& [handler, stacks] : part.by_handler) {
      Time sum = 0;
      for (const auto& [stack, weight] : stacks) sum += weight;
      if (sum <= most || part.sampled < turn.weight / kLeastSampledPart) continue;
      most = sum;
      std::tie(turn.stack, turn.labels) =
          std::ranges::max_element(stacks, {}, [](const auto& each) { return each.second; })->first;
    }
    turns.push_back(turn);
  }

  const BuiltStacks& stacks_;
  Table<StackId, LoopContext> contexts_;
  Time interval_;
};

}  // namespace

void attribute_turns(Batch& batch, const BuiltStacks& stacks, const Profile& profile) {
  std::optional<TurnAttributor> attributor;
  for (SampledProcess& process : batch.processes) {
    for (auto& [tid, thread] : process.threads) {
      if (thread.series[SeriesId::kTurn].empty()) continue;
      if (!attributor) attributor.emplace(stacks, profile);
      attributor->attribute(thread);
    }
  }
}

}  // namespace ocs

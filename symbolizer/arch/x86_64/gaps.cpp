#include "symbolizer/arch/arch.h"

#include "symbolizer/arch/gaps.h"
#include "symbolizer/arch/x86_64/entries.h"
#include "symbolizer/arch/x86_64/tracer.h"

namespace ocs::arch {
namespace {

using x86::FrameState;
using x86::Op;
using x86::Tracer;

// A failed trial leaves its code to be tried again, which could take quadratic time.
constexpr std::size_t kMaxTrialSteps = 4 << 20;

// A function is traced from its entry. The target of an indirect jump is not known, so each block
// that is left over is tried with the frame of such a jump, and then as a function. A return has
// its address on top of the stack, so a trial that reaches one with an empty frame has proved its
// rules.
class GapTracer {
 public:
  GapTracer(CodeImage& code, AddressRange code_range, const Rows& rows, Entries entries)
      : code_(code), code_range_(code_range), rows_(rows), entries_(std::move(entries)) {}

  void trace_entry_point(Address start) {
    entries_.functions.erase(start);
    add(start, start, {make_rule(OCS_RULE_ROOT)}, false);
  }

  void trace_functions() {
    for (const Address entry : entries_.functions) add_function(entry);
    add_pending_functions();
    for (const Address block : entries_.blocks) {
      if (is_untraced(block)) add_block(block);
      add_pending_functions();
    }
  }

  [[nodiscard]] std::vector<Patch> patches() const { return tracer_.patches(); }

  // Each run of code that was reached from one function.
  [[nodiscard]] std::vector<AddressRange> functions() const {
    std::vector<AddressRange> runs;
    Address last = 0;
    for (const auto& [address, function] : function_of_) {
      if (std::exchange(last, function) != function || runs.empty()) runs.push_back({address});
      runs.back().end = tracer_.steps().at(address).instruction.range.end;
    }
    return runs;
  }

 private:
  enum class Verdict { kOpen, kProved, kRefuted };
  struct Trial {
    Tracer tracer;
    std::vector<Tracer::Exit> exits{};
    Verdict verdict = Verdict::kOpen;
  };

  [[nodiscard]] bool in_gap(Address address) const {
    return code_range_.contains(address) && rows_.at(address).kind == OCS_RULE_NONE;
  }

  [[nodiscard]] bool is_untraced(Address address) const {
    const auto after = tracer_.steps().upper_bound(address);
    return in_gap(address) && (after == tracer_.steps().begin() ||
                               std::prev(after)->second.instruction.range.end <= address);
  }

  [[nodiscard]] Address after_padding(Address address) const {
    for (auto next = x86::decode(code_, address); next && next->op == Op::kNop && in_gap(address);
         next = x86::decode(code_, address)) {
      address = next->range.end;
    }
    return address;
  }

  // What follows a call that never returns is other code.
  [[nodiscard]] bool goes_on(const x86::Instruction& from, Address to) const {
    if (from.op == Op::kCall) {
      const Address next = after_padding(to);
      if (blamed_.contains(from.range.start) || !in_gap(next) ||
          entries_.never_returning.contains(from.target) || entries_.functions.contains(next) ||
          entries_.pointed_to.contains(next)) {
        return false;
      }
    }
    return in_gap(to) && !entries_.functions.contains(to);
  }

  // The frame that the code is already known to have where the exit leads.
  [[nodiscard]] std::optional<FrameState> state_after(const Tracer::Exit& exit) const {
    if (exit.from.op == Op::kReturn) return FrameState{kFunctionEntry};
    if (exit.to == 0 || exit.from.op == Op::kCall) return std::nullopt;
    if (const auto step = tracer_.steps().find(exit.to); step != tracer_.steps().end())
      return step->second.state;
    if (entries_.functions.contains(exit.to) && in_gap(exit.to)) return FrameState{kFunctionEntry};
    // Padding leads into the next function too, and says nothing.
    return exit.to == exit.from.target ? std::optional(FrameState{rows_.at(exit.to)})
                                       : std::nullopt;
  }

  // If the code ran on into a function, the call before that has the frame that is left over.
  bool blame_call(const Trial& trial, const Tracer::Exit& exit, std::int32_t expected) {
    const auto& steps = trial.tracer.steps();
    const std::int32_t left_over = exit.state.rule.offset - expected + kFunctionEntry.offset;
    for (auto step = std::make_reverse_iterator(steps.upper_bound(exit.from.range.start));
         step != steps.rend(); ++step) {
      if (step->second.instruction.op == Op::kCall && step->second.state.rule.offset == left_over)
        return blamed_.insert(step->first).second;
    }
    return false;
  }

  // Returns false if a call was found never to return, after which the trial is out of date.
  bool judge(Trial& trial) {
    for (const Tracer::Exit& exit : trial.exits) {
      const auto known = state_after(exit);
      if (!known || known->rule.kind != OCS_RULE_RETURN || exit.state.rule.kind != OCS_RULE_RETURN)
        continue;
      const bool by_rbp = known->has_frame_pointer && exit.state.has_frame_pointer;
      if (!by_rbp && known->rule.base != exit.state.rule.base) continue;
      if (by_rbp || known->rule.offset == exit.state.rule.offset) {
        trial.verdict = std::max(trial.verdict, Verdict::kProved);
        continue;
      }
      trial.verdict = Verdict::kRefuted;
      if (blame_call(trial, exit, known->rule.offset)) return false;
    }
    return true;
  }

  // With a wrong guess, a call that never returns could lead into a function, and to its return.
  // The guess would then have left the stack unaligned at that call, which the ABI forbids. Where
  // padding follows a call, the code after it is left to be proved on its own.
  [[nodiscard]] Trial run_trial(Address start, const FrameState& state, bool is_guess) {
    Trial trial{Tracer(code_)};
    trial.exits = trial.tracer.trace(start, state, [&](const x86::Instruction& from, Address to) {
      if (from.op != Op::kCall) return goes_on(from, to) && is_untraced(to);
      if (is_guess ? trial.tracer.rule_at(from.range.start)->offset % 16 != 0
                   : after_padding(to) != to) {
        blamed_.insert(from.range.start);
      }
      return goes_on(from, to);
    });
    trial_steps_ += trial.tracer.steps().size();
    return trial;
  }

  // Repeats the trial while it finds calls that never return.
  [[nodiscard]] Trial settle(Address start, const FrameState& state, bool is_guess) {
    blamed_.clear();
    while (trial_steps_ < kMaxTrialSteps) {
      Trial trial = run_trial(start, state, is_guess);
      if (judge(trial)) return trial;
    }
    return {Tracer(code_), {}, Verdict::kRefuted};
  }

  // Returns whether the code was given its rules.
  bool add(Address function, Address start, const FrameState& state, bool is_guess) {
    if (is_guess && settle(start, state, true).verdict != Verdict::kProved) return false;
    const Trial trial = settle(start, state, false);
    if (trial.verdict == Verdict::kRefuted) return false;
    tracer_.trace(start, state,
                  [&](const x86::Instruction& from, Address to) { return goes_on(from, to); });
    record(function, trial);
    return true;
  }

  void record(Address function, const Trial& trial) {
    std::vector<FrameState>& jumps = indirect_jumps_[function];
    for (const Tracer::Exit& exit : trial.exits) {
      if (exit.from.op == Op::kCall) after_calls_[after_padding(exit.to)] = {function, exit};
      const auto is_same = [&](const FrameState& state) {
        return compare(state.rule, exit.state.from_frame_pointer().rule) == 0;
      };
      if (exit.to == 0 && exit.from.op == Op::kJump && exit.state.rule.kind == OCS_RULE_RETURN &&
          std::ranges::none_of(jumps, is_same)) {
        jumps.push_back(exit.state.from_frame_pointer());
      }
    }
    // A pointer to code is to a function, or to a label of the function that loads it. If that
    // jumps only with an empty frame, the two come to the same, even for code that never returns.
    const bool only_tail_calls = std::ranges::all_of(
        jumps, [](const FrameState& state) { return compare(state.rule, kFunctionEntry) == 0; });
    for (const auto& [address, step] : trial.tracer.steps()) {
      if (tracer_.rule_at(address) != nullptr) function_of_.try_emplace(address, function);
      if (step.instruction.op == Op::kCall && step.instruction.target != 0)
        pending_.push_back(step.instruction.target);
      if (only_tail_calls && entries_.pointed_to.contains(step.instruction.pointer))
        pending_.push_back(step.instruction.pointer);
    }
  }

  void add_function(Address entry) {
    if (is_untraced(entry)) add(entry, entry, {kFunctionEntry}, false);
  }

  void add_pending_functions() {
    while (!pending_.empty()) {
      for (const Address entry : std::exchange(pending_, {})) add_function(entry);
    }
  }

  void add_block(Address block) {
    if (const auto call = after_calls_.find(block); call != after_calls_.end()) {
      const auto [function, exit] = call->second;
      const bool has_frame = exit.state.rule.offset != kFunctionEntry.offset;
      if (has_frame && add(function, exit.to, exit.state, true)) return;
    }
    const auto after = function_of_.upper_bound(block);
    if (after != function_of_.begin()) {
      const Address function = std::prev(after)->second;
      // A block with an empty frame may as well be the next function, unless more of this follows.
      const bool is_inside = after != function_of_.end() && after->second == function;
      for (const FrameState& state : std::vector(indirect_jumps_[function])) {
        const bool has_frame = state.rule.offset != kFunctionEntry.offset;
        if ((has_frame || is_inside) && add(function, block, state, true)) return;
      }
    }
    add(block, block, {kFunctionEntry}, true);
  }

  CodeImage& code_;
  AddressRange code_range_;
  const Rows& rows_;
  Entries entries_;
  Tracer tracer_{code_};
  std::map<Address, Address> function_of_;                     // For each traced instruction.
  std::map<Address, std::vector<FrameState>> indirect_jumps_;  // By function.
  // For the block after each call that was not followed: the function, and the call.
  std::map<Address, std::pair<Address, Tracer::Exit>> after_calls_;
  std::set<Address> blamed_;  // The calls that the current trial takes never to return.
  std::vector<Address> pending_;
  std::size_t trial_steps_ = 0;
};

}  // namespace

void fill_gaps(const ElfFile& elf, CodeImage& code, const DataImage& data, const Symbols& symbols,
               Cfi& cfi) {
  Entries entries = find_entries(elf, code, data, symbols, cfi);
  const std::vector<Patch> system_calls = entries.system_calls;
  GapTracer tracer(code, elf.code_range(), cfi.rows, std::move(entries));
  if (is_runnable(elf) && cfi.rows.at(elf.entry()).kind == OCS_RULE_NONE)
    tracer.trace_entry_point(elf.entry());
  tracer.trace_functions();
  add_functions(tracer.functions(), cfi);
  cfi.rows.apply(tracer.patches());
  cfi.rows.apply(system_calls);
}

}  // namespace ocs::arch

#include "symbolizer/arch/arch.h"

#include "symbolizer/arch/gaps.h"
#include "symbolizer/arch/x86_64/entries.h"
#include "symbolizer/arch/x86_64/frame_analyser.h"

namespace ocs::arch {
namespace {

using x86::FrameAnalyser;
using x86::FrameState;
using x86::Op;

// Bounds the total work of the frame analysis. Code whose analysis fails is tried again from other
// starts, which could take quadratic time.
constexpr std::size_t kMaxTrialSteps = 4 << 20;

// Derives unwind rules for code without CFI. Each known function is analysed from its entry. Each
// basic block left over is tried with the frame of an indirect jump that may lead to it, and then
// as a function. Such a trial is confirmed if it reaches a return with an empty frame.
class GapAnalyser {
 public:
  GapAnalyser(CodeImage& code, AddressRange code_range, const Rows& rows, Entries entries)
      : code_(code), code_range_(code_range), rows_(rows), entries_(std::move(entries)) {}

  void analyse_entry_point(Address start) {
    entries_.functions.erase(start);
    add(start, start, {make_rule(OCS_RULE_ROOT)}, false);
  }

  void analyse_functions() {
    for (const Address entry : entries_.functions) add_function(entry);
    add_pending_functions();
    for (const Address block : entries_.blocks) {
      if (is_unanalysed(block)) add_block(block);
      add_pending_functions();
    }
  }

  [[nodiscard]] std::vector<Patch> patches() const { return analyser_.patches(); }

  // Returns each contiguous run of analysed code that belongs to one function.
  [[nodiscard]] std::vector<AddressRange> functions() const {
    std::vector<AddressRange> runs;
    Address last = 0;
    for (const auto& [address, function] : function_of_) {
      if (std::exchange(last, function) != function || runs.empty()) runs.push_back({address});
      runs.back().end = analyser_.steps().at(address).instruction.range.end;
    }
    return runs;
  }

 private:
  enum class Consistency { kUnknown, kConsistent, kInconsistent };
  struct Trial {
    FrameAnalyser analyser;
    std::vector<FrameAnalyser::Exit> exits{};
    Consistency consistency = Consistency::kUnknown;
  };

  [[nodiscard]] bool in_gap(Address address) const {
    return code_range_.contains(address) && rows_.at(address).kind == OCS_RULE_NONE;
  }

  [[nodiscard]] bool is_unanalysed(Address address) const {
    const auto after = analyser_.steps().upper_bound(address);
    return in_gap(address) && (after == analyser_.steps().begin() ||
                               std::prev(after)->second.instruction.range.end <= address);
  }

  [[nodiscard]] Address after_padding(Address address) const {
    for (auto next = x86::decode(code_, address); next && next->op == Op::kNop && in_gap(address);
         next = x86::decode(code_, address)) {
      address = next->range.end;
    }
    return address;
  }

  // Whether the analysis continues at `to`. After a call that never returns comes unrelated code.
  [[nodiscard]] bool goes_on(const x86::Instruction& from, Address to) const {
    if (from.op == Op::kCall) {
      const Address next = after_padding(to);
      if (noreturn_calls_.contains(from.range.start) || !in_gap(next) ||
          entries_.never_returning.contains(from.target) || entries_.functions.contains(next) ||
          entries_.pointed_to.contains(next)) {
        return false;
      }
    }
    return in_gap(to) && !entries_.functions.contains(to);
  }

  // Returns the frame that is already known for the destination of `exit`, if any.
  [[nodiscard]] std::optional<FrameState> state_after(const FrameAnalyser::Exit& exit) const {
    if (exit.from.op == Op::kReturn) return FrameState{kFunctionEntry};
    if (exit.to == 0 || exit.from.op == Op::kCall) return std::nullopt;
    if (const auto step = analyser_.steps().find(exit.to); step != analyser_.steps().end())
      return step->second.state;
    if (entries_.functions.contains(exit.to) && in_gap(exit.to)) return FrameState{kFunctionEntry};
    // Only a jump or branch says anything of the frame, as padding falls through into any function.
    return exit.to == exit.from.target ? std::optional(FrameState{rows_.at(exit.to)})
                                       : std::nullopt;
  }

  // A frame that is too large at `exit` suggests that the analysis ran past a call that never
  // returns. Marks the last call whose frame explains the excess, and returns whether that is new.
  bool mark_noreturn_call(const Trial& trial, const FrameAnalyser::Exit& exit,
                          std::int32_t expected) {
    const auto& steps = trial.analyser.steps();
    const std::int32_t left_over = exit.state.rule.offset - expected + kFunctionEntry.offset;
    for (auto step = std::make_reverse_iterator(steps.upper_bound(exit.from.range.start));
         step != steps.rend(); ++step) {
      if (step->second.instruction.op == Op::kCall && step->second.state.rule.offset == left_over)
        return noreturn_calls_.insert(step->first).second;
    }
    return false;
  }

  // Compares the frame at each exit of the trial with the frame known there. Returns false if that
  // reveals a call that never returns, so that the trial must be rerun.
  bool check_exits(Trial& trial) {
    for (const FrameAnalyser::Exit& exit : trial.exits) {
      const auto known = state_after(exit);
      if (!known || known->rule.kind != OCS_RULE_RETURN || exit.state.rule.kind != OCS_RULE_RETURN)
        continue;
      const bool by_rbp = known->has_frame_pointer && exit.state.has_frame_pointer;
      if (!by_rbp && known->rule.base != exit.state.rule.base) continue;
      if (by_rbp || known->rule.offset == exit.state.rule.offset) {
        trial.consistency = std::max(trial.consistency, Consistency::kConsistent);
        continue;
      }
      trial.consistency = Consistency::kInconsistent;
      if (mark_noreturn_call(trial, exit, known->rule.offset)) return false;
    }
    return true;
  }

  // Analyses the code from `start`, without keeping its rules. A guessed frame must leave the stack
  // aligned at each call, as the ABI requires, or the analysis stops there: the call might never
  // return, and the next function's return confirm a wrong guess. With a known frame, the analysis
  // stops at calls that padding follows.
  [[nodiscard]] Trial run_trial(Address start, const FrameState& state, bool is_guess) {
    Trial trial{FrameAnalyser(code_)};
    trial.exits =
        trial.analyser.analyse(start, state, [&](const x86::Instruction& from, Address to) {
          if (from.op != Op::kCall) return goes_on(from, to) && is_unanalysed(to);
          if (is_guess ? trial.analyser.rule_at(from.range.start)->offset % 16 != 0
                       : after_padding(to) != to) {
            noreturn_calls_.insert(from.range.start);
          }
          return goes_on(from, to);
        });
    trial_steps_ += trial.analyser.steps().size();
    return trial;
  }

  // Reruns the trial analysis until it finds no more calls that never return.
  [[nodiscard]] Trial run_until_stable(Address start, const FrameState& state, bool is_guess) {
    noreturn_calls_.clear();
    while (trial_steps_ < kMaxTrialSteps) {
      Trial trial = run_trial(start, state, is_guess);
      if (check_exits(trial)) return trial;
    }
    return {FrameAnalyser(code_), {}, Consistency::kInconsistent};
  }

  // Gives unwind rules to the code from `start` if they are consistent, and returns whether it did.
  bool add(Address function, Address start, const FrameState& state, bool is_guess) {
    if (is_guess && run_until_stable(start, state, true).consistency != Consistency::kConsistent)
      return false;
    const Trial trial = run_until_stable(start, state, false);
    if (trial.consistency == Consistency::kInconsistent) return false;
    analyser_.analyse(start, state,
                      [&](const x86::Instruction& from, Address to) { return goes_on(from, to); });
    record(function, trial);
    return true;
  }

  void record(Address function, const Trial& trial) {
    std::vector<FrameState>& jumps = indirect_jumps_[function];
    for (const FrameAnalyser::Exit& exit : trial.exits) {
      if (exit.from.op == Op::kCall) after_calls_[after_padding(exit.to)] = {function, exit};
      const auto is_same = [&](const FrameState& state) {
        return compare(state.rule, exit.state.from_frame_pointer().rule) == 0;
      };
      if (exit.to == 0 && exit.from.op == Op::kJump && exit.state.rule.kind == OCS_RULE_RETURN &&
          std::ranges::none_of(jumps, is_same)) {
        jumps.push_back(exit.state.from_frame_pointer());
      }
    }
    // A loaded code pointer is to a function, or to a label of the function that loads it. If that
    // function's indirect jumps all have an empty frame, both cases have the same unwind rules.
    const bool only_tail_calls = std::ranges::all_of(
        jumps, [](const FrameState& state) { return compare(state.rule, kFunctionEntry) == 0; });
    for (const auto& [address, step] : trial.analyser.steps()) {
      if (analyser_.rule_at(address) != nullptr) function_of_.try_emplace(address, function);
      if (step.instruction.op == Op::kCall && step.instruction.target != 0)
        pending_.push_back(step.instruction.target);
      if (only_tail_calls && entries_.pointed_to.contains(step.instruction.pointer))
        pending_.push_back(step.instruction.pointer);
    }
  }

  void add_function(Address entry) {
    if (is_unanalysed(entry)) add(entry, entry, {kFunctionEntry}, false);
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
      // A block with an empty frame could be the next function, so it joins the previous function
      // only if more of that function's code follows.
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
  FrameAnalyser analyser_{code_};
  // `function_of_` maps each analysed instruction to its function's entry.
  std::map<Address, Address> function_of_;
  // `indirect_jumps_` has, for each function, the distinct frames at its indirect jumps.
  std::map<Address, std::vector<FrameState>> indirect_jumps_;
  // `after_calls_` maps the block after each call where analysis stopped to its function and call.
  std::map<Address, std::pair<Address, FrameAnalyser::Exit>> after_calls_;
  // `noreturn_calls_` are the calls that the current trial assumes never to return.
  std::set<Address> noreturn_calls_;
  std::vector<Address> pending_;
  std::size_t trial_steps_ = 0;
};

}  // namespace

void fill_gaps(const ElfFile& elf, CodeImage& code, const DataImage& data, const Symbols& symbols,
               Cfi& cfi) {
  Entries entries = find_entries(elf, code, data, symbols, cfi);
  const std::vector<Patch> system_calls = entries.system_calls;
  GapAnalyser analyser(code, elf.code_range(), cfi.rows, std::move(entries));
  if (is_runnable(elf) && cfi.rows.at(elf.entry()).kind == OCS_RULE_NONE)
    analyser.analyse_entry_point(elf.entry());
  analyser.analyse_functions();
  add_functions(analyser.functions(), cfi);
  cfi.rows.apply(analyser.patches());
  cfi.rows.apply(system_calls);
}

}  // namespace ocs::arch

// Derives unwind rules for arm64 code without CFI, starting at each symbol and each call target.
#include <set>

#include "symbolizer/arch/arch.h"
#include "symbolizer/arch/arm64/frame_analyser.h"
#include "symbolizer/arch/gaps.h"

namespace ocs::arch {
namespace {

using arm64::kInstructionBytes;

constexpr std::int64_t kSigreturnCall = 139;
constexpr std::int64_t kCloneCall = 220;
constexpr std::int64_t kClone3Call = 435;
// The analysis of a function without CFI covers at most kLongestFunction bytes.
constexpr Address kLongestFunction = 1 << 20;

// An `svc` instruction, with the system call number that was put in x8 shortly before it.
struct SystemCall {
  Address address;
  std::int64_t number;
};

struct Survey {
  std::set<Address> entries;
  std::vector<SystemCall> system_calls;
};

Survey survey_code(const ElfFile& elf, CodeImage& code, const Symbols& symbols, const Rows& rows) {
  Survey survey;
  const auto add = [&](Address entry) {
    if (entry % kInstructionBytes == 0 && elf.code_range().contains(entry) &&
        rows.at(entry).kind == OCS_RULE_NONE)
      survey.entries.insert(entry);
  };
  for (const Symbol& symbol : symbols.functions()) add(symbol.range.start);
  for (const char* name : {".init", ".fini", ".plt"}) {
    if (const Section* section = elf.find_section(name)) add(section->range.start);
  }
  SystemCall number{};
  for (const Segment& segment : elf.segments()) {
    for (Address at = segment.range.start; segment.executable && at < segment.range.end;
         at += kInstructionBytes) {
      const arm64::Instruction each = arm64::decode(code, at);
      const bool is_tail_call =
          each.op == arm64::Op::kJump && is_plain(rows.at(at)) && rows.at(at).offset == 0;
      if (each.op == arm64::Op::kCall || is_tail_call) add(each.target);
      if (each.op == arm64::Op::kConstant && each.registers[0] == OCS_X8)
        number = {at, each.number};
      if (each.word == arm64::kSystemCall && at - number.address <= 8 * kInstructionBytes)
        survey.system_calls.push_back({at, number.number});
    }
  }
  return survey;
}

void add_root(CodeImage& code, AddressRange range, const Rows& rows, std::vector<Patch>& patches) {
  for (const Patch& patch : arm64::analyse_frames(code, range, range.start, rows).patches)
    patches.push_back({patch.range, make_rule(OCS_RULE_ROOT)});
}

// Gives unwind rules to `rt_sigreturn` and `clone`, for which the frame analysis cannot derive any.
void describe_system_call(CodeImage& code, SystemCall call, const Rows& rows,
                          std::vector<Patch>& patches) {
  const Address after = call.address + kInstructionBytes;
  // A signal handler returns to the instruction before the `svc`, and the walker looks up the byte
  // before that. A sample at the kernel's entry has the pc after the `svc`, and no
  // `in_system_call`.
  if (call.number == kSigreturnCall) {
    const Address end = rows.at(after).kind == OCS_RULE_NONE ? after + 1 : after;
    patches.push_back({{call.address - kInstructionBytes - 1, end}, make_rule(OCS_RULE_SIGNAL)});
  }
  Rule rule = rows.at(call.address);
  if ((call.number != kCloneCall && call.number != kClone3Call) || !is_plain(rule) ||
      rule.offset != 0)
    return;
  // A new thread branches off by `cbz x0`, or by `cmp x0, 0` and `b.eq`. Without such a branch the
  // call is a fork, whose child keeps the stack.
  const bool compares = arm64::word_at(code, after) == 0xf100001f;
  const arm64::Instruction branch =
      arm64::decode(code, compares ? after + kInstructionBytes : after);
  if ((branch.word & 0xff00001f) != (compares ? 0x54000000 : 0xb4000000)) return;
  rule.kind = OCS_RULE_CLONE;
  patches.push_back({{after - 1, branch.next()}, rule});
  // A new thread's root frame extends to the next `svc`, which exits after the thread's function.
  for (Address end = branch.target; end < branch.target + 8 * kInstructionBytes;
       end += kInstructionBytes) {
    if (arm64::word_at(code, end) == arm64::kSystemCall)
      return add_root(code, {branch.target, end + kInstructionBytes}, rows, patches);
  }
}

// Corrects two faults in glibc's CFI. The entry point's starts one instruction late, and up to 2.36
// that of the loader's lazy resolver omits the two words that the PLT has pushed.
void repair_glibc(const ElfFile& elf, CodeImage& code, const Cfi& cfi,
                  std::vector<Patch>& patches) {
  // kSaveArguments is `stp x8, x9, [sp, -208]!`, and kPushInPlt is `stp x16, x30, [sp, -16]!`.
  constexpr std::uint32_t kSaveArguments = 0xa9b327e8;
  constexpr std::uint32_t kPushInPlt = 0xa9bf7bf0;
  if (const Rule& rule = cfi.rows.at(elf.entry() + kInstructionBytes); rule.kind == OCS_RULE_ROOT)
    patches.push_back({{elf.entry(), elf.entry() + kInstructionBytes}, rule});
  for (const AddressRange& function : cfi.functions) {
    const Address second = function.start + kInstructionBytes;
    if (cfi.rows.at(second).kind != OCS_RULE_NONE || arm64::word_at(code, second) != kSaveArguments)
      continue;
    arm64::FrameState state;
    state.apply(arm64::decode(0, kPushInPlt));
    const arm64::FrameAnalysis analysis =
        arm64::analyse_frames(code, function, function.start, cfi.rows, state);
    patches.insert(patches.end(), analysis.patches.begin(), analysis.patches.end());
  }
}

// Extends each OCaml function backwards over its stub that grows the stack, which lies just before
// it and has unwind rules from `repair_functions`.
void include_stack_stubs(Cfi& cfi) {
  Address previous_end = 0;
  for (AddressRange& function : cfi.functions) {
    while (function.start >= previous_end + kInstructionBytes &&
           cfi.rows.at(function.start - 1).kind != OCS_RULE_NONE)
      function.start -= kInstructionBytes;
    previous_end = function.end;
  }
}

}  // namespace

void fill_gaps(const ElfFile& elf, CodeImage& code, const DataImage& /*data*/,
               const Symbols& symbols, Cfi& cfi) {
  include_stack_stubs(cfi);
  Survey survey = survey_code(elf, code, symbols, cfi.rows);
  const Address root =
      is_runnable(elf) && cfi.rows.at(elf.entry()).kind == OCS_RULE_NONE ? elf.entry() : 0;
  if (root != 0) survey.entries.insert(root);
  std::vector<Patch> patches;
  std::vector<AddressRange> runs;
  for (auto entry = survey.entries.begin(); entry != survey.entries.end(); ++entry) {
    AddressRange range{*entry, std::min(elf.code_range().end, *entry + kLongestFunction)};
    if (std::next(entry) != survey.entries.end())
      range.end = std::min(range.end, *std::next(entry));
    const auto described =
        std::ranges::upper_bound(cfi.functions, *entry, {}, &AddressRange::start);
    if (described != cfi.functions.end()) range.end = std::min(range.end, described->start);
    const std::size_t before = patches.size();
    if (*entry == root) {
      add_root(code, range, cfi.rows, patches);
    } else if (const arm64::FrameAnalysis analysis =
                   arm64::analyse_frames(code, range, *entry, cfi.rows);
               analysis.is_balanced) {
      patches.insert(patches.end(), analysis.patches.begin(), analysis.patches.end());
    }
    if (patches.size() > before) runs.push_back({*entry, patches.back().range.end});
  }
  add_functions(std::move(runs), cfi);
  cfi.rows.apply(std::exchange(patches, {}));
  repair_glibc(elf, code, cfi, patches);
  for (const SystemCall& call : survey.system_calls)
    describe_system_call(code, call, cfi.rows, patches);
  cfi.rows.apply(std::move(patches));
}

}  // namespace ocs::arch

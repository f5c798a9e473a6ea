#include "symbolizer/arch/x86_64/entries.h"

#include "symbolizer/arch/x86_64/instruction.h"

namespace ocs::arch {
namespace {

using namespace std::string_view_literals;

// A gap in the CFI shorter than kShortestGap is padding between functions. Gaps past
// kMaxDecodedBytes in total get no unwind rules, so stacks through them are marked incomplete.
constexpr std::uint64_t kShortestGap = 16;
constexpr std::uint64_t kMaxDecodedBytes = 4 << 20;

struct Call {
  Address callee;
  Address return_address;
};

void add_plt_entries(const Section& plt, CodeImage& code, std::set<Address>& entries) {
  constexpr std::string_view kIndirectJump = "\xff\x25";
  constexpr std::string_view kEndBranch = "\xf3\x0f\x1e\xfa";
  for (Address address = plt.range.start; address < plt.range.end; address += 8) {
    const std::string_view bytes =
        as_text(code.at(address, std::min<std::uint64_t>(8, plt.range.end - address)));
    if (bytes.empty()) return;
    if (bytes.starts_with(kEndBranch) || bytes.starts_with(kIndirectJump)) entries.insert(address);
    // Until lazy binding has resolved it, a PLT entry jumps to its own `push`.
    if (bytes.starts_with(kIndirectJump) && bytes.size() > 6 && bytes[6] == '\x68')
      entries.insert(address + 6);
  }
}

std::set<Address> declared_functions(const ElfFile& elf, CodeImage& code, const DataImage& data,
                                     const Symbols& symbols, const Rows& rows) {
  std::set<Address> entries;
  for (const auto name : {".plt"sv, ".plt.got"sv, ".plt.sec"sv, ".iplt"sv}) {
    if (const Section* plt = elf.find_section(name)) add_plt_entries(*plt, code, entries);
  }
  for (const auto name : {".init"sv, ".fini"sv}) {
    if (const Section* section = elf.find_section(name)) entries.insert(section->range.start);
  }
  for (const auto name : {".init_array"sv, ".fini_array"sv}) {
    const Section* array = elf.find_section(name);
    if (array == nullptr) continue;
    ByteReader reader(data.at(array->range.start).take(array->range.size()));
    while (reader.remaining() >= sizeof(Address)) entries.insert(reader.read<Address>());
  }
  for (const Symbol& symbol : symbols.functions()) {
    // Two kinds of symbol are never called. OCaml 4's SIGSEGV handler enters `caml_stack_overflow`
    // by rewriting the saved registers, and a function's `.cold` part is entered by a jump.
    const bool called =
        symbol.name != "caml_stack_overflow" && symbol.name.find(".cold") == std::string_view::npos;
    if (called && rows.at(symbol.range.start).kind == OCS_RULE_NONE)
      entries.insert(symbol.range.start);
  }
  return entries;
}

std::vector<AddressRange> find_gaps(const ElfFile& elf, const Rows& rows) {
  std::vector<AddressRange> gaps;
  const Section* text = elf.find_section(".text");
  const AddressRange within = text != nullptr ? text->range : elf.code_range();
  std::uint64_t bytes = 0;
  for (auto row = rows.rows().begin(); row != rows.rows().end(); ++row) {
    const Address start = std::max(row->start, within.start);
    const Address end =
        row + 1 == rows.rows().end() ? within.end : std::min(row[1].start, within.end);
    if (rows.rules()[row->rule].kind != OCS_RULE_NONE || start >= end) continue;
    gaps.push_back({start, start + std::min(end - start, kMaxDecodedBytes - bytes)});
    if ((bytes += gaps.back().size()) == kMaxDecodedBytes) break;
  }
  return gaps;
}

// Gives unwind rules to two system calls. A new thread starts on another stack in the middle of
// `clone`. A signal handler returns to `rt_sigreturn`, which is looked up one byte earlier.
void add_system_calls(AddressRange gap, CodeImage& code, const Rows& rows,
                      std::vector<Patch>& patches) {
  const std::string_view bytes = as_text(code.at(gap.start, gap.size()));
  const auto for_each = [&](std::string_view pattern, auto visit) {
    for (std::size_t at = 0; (at = bytes.find(pattern, at)) != std::string_view::npos; at++)
      visit(gap.start + at, bytes.substr(at + pattern.size()));
  };
  const auto as_clone = [](Rule rule) {
    rule.kind = OCS_RULE_CLONE;
    return rule;
  };
  // In glibc's `clone`, the CFI ends just before `syscall; test %rax,%rax; jl; je; ret`.
  for_each("\x0f\x05\x48\x85\xc0\x7c"sv, [&](Address at, std::string_view rest) {
    if (at == gap.start && rest.size() > 3 && rest[1] == '\x74' && rest[3] == '\xc3' &&
        is_plain(rows.at(at - 1))) {
      patches.push_back({{at, at + 10}, as_clone(rows.at(at - 1))});
    }
  });
  // musl's `clone` has `syscall; test %eax,%eax; jnz <return>; xor %ebp,%ebp; pop %rdi; call *%r9`.
  for_each("\x0f\x05\x85\xc0\x75"sv, [&](Address at, std::string_view rest) {
    if (rest.empty() || !rest.substr(1).starts_with("\x31\xed\x5f\x41\xff\xd1")) return;
    patches.push_back({{at, at + 6}, as_clone(kFunctionEntry)});
    patches.push_back(
        {{at + 6, at + 6 + static_cast<std::uint8_t>(rest[0])}, make_rule(OCS_RULE_ROOT)});
  });
  // The `rt_sigreturn` trampoline is `mov $15,%rax; syscall`.
  for_each("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv, [&](Address at, std::string_view) {
    patches.push_back({{std::max(at - 1, gap.start), at + 9}, make_rule(OCS_RULE_SIGNAL)});
  });
}

void find_blocks(AddressRange gap, CodeImage& code, Entries& entries, std::vector<Call>& calls) {
  bool starts_block = true;
  for (Address address = gap.start; address < gap.end;) {
    const auto instruction = x86::decode(code, address);
    const x86::Op op = instruction ? instruction->op : x86::Op::kTrap;
    if (op != x86::Op::kNop && op != x86::Op::kTrap && std::exchange(starts_block, false))
      entries.blocks.insert(entries.blocks.end(), address);
    starts_block |= op == x86::Op::kTrap || op == x86::Op::kCall || !instruction->falls_through();
    if (op == x86::Op::kCall && instruction->target != 0)
      calls.push_back({instruction->target, instruction->range.end});
    if (instruction && instruction->pointer != 0) entries.pointed_to.insert(instruction->pointer);
    // Assembly may have data among its code, so decoding resynchronises at each known function.
    const Address next = instruction ? instruction->range.end : address + 1;
    const auto known = entries.functions.upper_bound(address);
    address = known != entries.functions.end() ? std::min(next, *known) : next;
  }
}

// Adds the code without CFI that `function` calls to the known functions. Decoding all the code
// with CFI would take too long, so a byte search for a likely call comes first.
void add_callees(AddressRange function, CodeImage& code, Entries& entries) {
  constexpr std::size_t kCallBytes = 5;
  const AddressRange blocks{*entries.blocks.begin(), *entries.blocks.rbegin() + 1};
  const auto is_new = [&](Address callee) {
    return blocks.contains(callee) && entries.blocks.contains(callee) &&
           !entries.functions.contains(callee);
  };
  const Bytes bytes = code.at(function.start, function.size());
  for (std::size_t at = 0;; at++) {
    at = as_text(bytes).find('\xe8', at);
    if (at == std::string_view::npos || at + kCallBytes > bytes.size()) return;
    const auto distance = ByteReader(bytes.subspan(at + 1)).read<std::int32_t>();
    if (is_new(function.start + at + kCallBytes + static_cast<Address>(distance))) break;
  }
  for (const x86::Instruction& instruction : x86::decode_all(code, function)) {
    if (instruction.op == x86::Op::kCall && is_new(instruction.target))
      entries.functions.insert(instruction.target);
  }
}

// Guesses which callees never return, from what follows the calls to them. Padding also aligns
// loops, so it counts only if it follows every call to the callee.
std::set<Address> find_never_returning(std::span<const Call> calls, const Entries& entries) {
  std::set<Address> before_function;
  std::set<Address> before_code;
  for (const auto& [callee, return_address] : calls) {
    const auto next = entries.blocks.lower_bound(return_address);
    if (next == entries.blocks.end() || entries.functions.contains(*next)) {
      before_function.insert(callee);
    } else if (*next == return_address) {
      before_code.insert(callee);
    }
  }
  for (const Call& call : calls) {
    if (!before_code.contains(call.callee)) before_function.insert(call.callee);
  }
  return before_function;
}

}  // namespace

Entries find_entries(const ElfFile& elf, CodeImage& code, const DataImage& data,
                     const Symbols& symbols, const Cfi& cfi) {
  Entries entries;
  entries.functions = declared_functions(elf, code, data, symbols, cfi.rows);
  std::vector<Call> calls;
  for (const AddressRange gap : find_gaps(elf, cfi.rows)) {
    add_system_calls(gap, code, cfi.rows, entries.system_calls);
    if (gap.size() >= kShortestGap) find_blocks(gap, code, entries, calls);
  }
  if (entries.blocks.empty()) return entries;
  for (const Call& call : calls) {
    if (entries.blocks.contains(call.callee)) entries.functions.insert(call.callee);
  }
  for (const AddressRange& function : cfi.functions) add_callees(function, code, entries);
  entries.never_returning = find_never_returning(calls, entries);
  std::erase_if(entries.pointed_to, [&](Address to) { return !entries.blocks.contains(to); });
  return entries;
}

}  // namespace ocs::arch

#include "symbolizer/unwind/gaps.h"

#include <set>

#include "symbolizer/x86/tracer.h"

namespace ocs {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kIndirectJump = "\xff\x25";
constexpr std::string_view kEndBranch = "\xf3\x0f\x1e\xfa";

void add_plt_entries(const Section& plt, CodeImage& code, std::set<Address>& entries) {
  for (Address address = plt.range.start; address < plt.range.end; address += 8) {
    const std::string_view bytes =
        as_text(code.at(address, std::min<std::uint64_t>(8, plt.range.end - address)));
    if (bytes.empty()) return;
    if (bytes.starts_with(kEndBranch) || bytes.starts_with(kIndirectJump)) entries.insert(address);
    // Until it is bound, an entry jumps to its own push.
    if (bytes.starts_with(kIndirectJump) && bytes.size() > 6 && bytes[6] == '\x68')
      entries.insert(address + 6);
  }
}

// Addresses that are entered with a return address on top of the stack.
std::set<Address> find_entries(const ElfFile& elf, CodeImage& code, const DataImage& data,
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
    // OCaml 4's SIGSEGV handler enters caml_stack_overflow by rewriting the saved registers, and
    // a compiler's cold parts are entered by jumps.
    const bool called =
        symbol.name != "caml_stack_overflow" && symbol.name.find(".cold") == std::string_view::npos;
    if (called && rows.at(symbol.range.start).kind == OCS_RULE_NONE)
      entries.insert(symbol.range.start);
  }
  return entries;
}

// glibc ends the CFI of clone and clone3 before the system call, as the child has another stack.
void add_clone_returns(CodeImage& code, const Rows& rows, std::vector<Patch>& patches) {
  // syscall; test %rax,%rax; jl; je; ret
  constexpr std::string_view kStart = "\x0f\x05\x48\x85\xc0\x7c";
  constexpr std::uint64_t kSize = 10;
  for (const auto& [start, rule] : rows.rows()) {
    if (start == 0 || rows.rules()[rule].kind != OCS_RULE_NONE) continue;
    const std::string_view bytes = as_text(code.at(start, kSize));
    if (bytes.size() != kSize || !bytes.starts_with(kStart) || bytes[7] != '\x74' ||
        bytes[9] != '\xc3')
      continue;
    Rule clone = rows.at(start - 1);
    if (!is_plain(clone)) continue;
    clone.kind = OCS_RULE_CLONE;
    patches.push_back({{start, start + kSize}, clone});
  }
}

}  // namespace

std::vector<Patch> trace_gaps(const ElfFile& elf, CodeImage& code, const DataImage& data,
                              const Symbols& symbols, const Rows& rows) {
  std::set<Address> entries = find_entries(elf, code, data, symbols, rows);
  const auto in_gap = [&](Address address) {
    return elf.code_range().contains(address) && rows.at(address).kind == OCS_RULE_NONE;
  };
  const auto stays_in_function = [&](const x86::Instruction&, Address to) {
    return in_gap(to) && !entries.contains(to);
  };

  x86::Tracer tracer(code);
  // A library's entry point is 0, or the start of its text with some linkers.
  const bool runnable = elf.find_section(".interp") != nullptr ||
                        elf.find_section(".init") == nullptr ||
                        elf.find_section(".dynamic") == nullptr;
  if (runnable && elf.entry() != 0 && in_gap(elf.entry())) {
    entries.erase(elf.entry());
    tracer.trace(elf.entry(), make_rule(OCS_RULE_ROOT), stays_in_function);
  }
  for (std::vector<Address> work(entries.begin(), entries.end()); !work.empty();) {
    for (const Address entry : work) {
      if (in_gap(entry)) tracer.trace(entry, kFunctionEntry, stays_in_function);
    }
    work = tracer.take_callees();
    std::erase_if(work, [&](Address callee) { return !entries.insert(callee).second; });
  }

  std::vector<Patch> patches = tracer.patches();
  add_clone_returns(code, rows, patches);
  return patches;
}

}  // namespace ocs

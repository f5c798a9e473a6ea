// Checks the unwind rules that are derived from machine code alone against a compiler's CFI.
#include "symbolizer/arch/arch.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "daemon/linux/proc.h"
#include "symbolizer/arch/x86_64/instruction.h"
#include "symbolizer/base/fd.h"
#include "tests/unit/catch.h"

namespace ocs {
namespace {

struct Agreement {
  std::size_t instructions = 0;
  std::size_t derived = 0;
  std::vector<std::string> wrong;
};

// A compiler's CFI may report a saved register late, and keeps it saved until the return. So save
// slots are compared only where both rules have one.
bool contradicts(const Rule& derived, const Rule& stated) {
  bool differs = derived.base == stated.base && derived.offset != stated.offset;
  for (int i = 0; i < OCS_TRACKED_REGISTERS; i++)
    differs |= derived.saved[i] < 0 && stated.saved[i] < 0 && derived.saved[i] != stated.saved[i];
  return differs;
}

Agreement compare_with_cfi(const std::string& path) {
  const Fd fd(open(path.c_str(), O_RDONLY));
  const ElfFile elf(fd.get());
  CodeImage code(elf);
  const DataImage data(elf);
  const Cfi stated = read_cfi(elf);
  Cfi derived;
  arch::fill_gaps(elf, code, data, Symbols(), derived);

  Agreement agreement;
  for (const AddressRange& function : stated.functions) {
    for (const x86::Instruction& instruction : x86::decode_all(code, function)) {
      const Rule& truth = stated.rows.at(instruction.range.start);
      const Rule& rule = derived.rows.at(instruction.range.start);
      if (truth.kind != OCS_RULE_RETURN || truth.loads != 0 || instruction.op == x86::Op::kNop)
        continue;
      agreement.instructions++;
      if (rule.kind != OCS_RULE_RETURN) continue;
      agreement.derived++;
      if (contradicts(rule, truth))
        agreement.wrong.push_back(
            fmt::format("{:x}:{}/{}", instruction.range.start, rule.offset, truth.offset));
    }
  }
  return agreement;
}

TEST_CASE("without CFI or symbols, real libraries get the rules that their compiler stated") {
  std::size_t libraries = 0;
  for (const CodeMapping& mapping : proc::code_mappings(static_cast<Pid>(getpid()))) {
    const auto is = [&](const char* name) { return mapping.path.find(name) != std::string::npos; };
    if (!is("/libz.so") && !is("/libelf") && !is("/libm.so")) continue;
    const Agreement agreement = compare_with_cfi(mapping.path);
    INFO(mapping.path);
    CAPTURE(agreement.wrong);
    CHECK(agreement.wrong.empty());
    CHECK(agreement.derived > agreement.instructions * 9 / 10);
    libraries++;
  }
  CHECK(libraries == 3);
}

}  // namespace
}  // namespace ocs

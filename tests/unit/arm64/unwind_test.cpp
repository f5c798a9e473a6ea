// Tests the unwind rules derived for arm64, against a compiler's CFI and on stacks made by hand.
#include <fcntl.h>

#include <map>

#include "bpf/walker/userspace_walker.h"
#include "symbolizer/arch/arch.h"
#include "symbolizer/base/fd.h"
#include "symbolizer/binary/unwind_table.h"
#include "tests/unit/catch.h"

namespace ocs {
namespace {

struct Library {
  explicit Library(const char* path) : fd(open(path, O_RDONLY)) {}

  Fd fd;
  ElfFile elf{fd.get()};
  CodeImage code{elf};
  Symbols symbols{elf};
  Cfi cfi = read_cfi(elf);
};

TEST_CASE("at each call, the code gives the rule that its compiler stated") {
  Library library(FIXTURES "/functions.so");
  Cfi derived;
  arch::fill_gaps(library.elf, library.code, {}, library.symbols, derived);
  std::size_t calls = 0;
  for (const AddressRange& function : library.cfi.functions) {
    for (Address at = function.start; at < function.end; at += 4) {
      const Rule& rule = derived.rows.at(at);
      CAPTURE(at);
      CHECK(rule.kind == OCS_RULE_RETURN);
      if (ByteReader(library.code.at(at, 4)).read<std::uint32_t>() >> 26 != 0b100101) continue;
      const Rule& stated = library.cfi.rows.at(at);
      CHECK(rule.return_slot == stated.return_slot);
      CHECK(std::ranges::equal(rule.saved, stated.saved));
      if (rule.base == stated.base) CHECK(rule.offset == stated.offset);
      calls++;
    }
  }
  CHECK(calls >= 10);
}

class Idioms {
 public:
  static constexpr std::uint64_t kCfa = 0x7000'1000;

  Idioms() {
    library_.cfi.rows.apply(arch::repair_functions(library_.code, library_.cfi));
    arch::fill_gaps(library_.elf, library_.code, {}, library_.symbols, library_.cfi);
    const AddressRange code = library_.elf.code_range();
    const ocs_mapping mapping{code.start, code.end, code.start, sizeof mapping, OCS_WALKING};
    std::memcpy(pool_.data(), &mapping, sizeof mapping);
    std::ranges::copy(encode_table(code, library_.cfi.rows, {}), pool_.begin() + sizeof mapping);
  }

  [[nodiscard]] Address at(const std::string& place) const {
    return library_.symbols.find("caml_" + place)->range.start;
  }

  // Unwinds from the label `place`, and returns the frames, or nothing if the stack is incomplete.
  // Registers and stack words that are not given are 0.
  std::optional<std::vector<std::uint64_t>> walk(
      const std::string& place, const std::map<int, std::uint64_t>& registers,
      const std::map<std::uint64_t, std::uint64_t>& words) {
    ocs_registers start{{}, at(place), 0};
    for (const auto& [number, value] : registers) start.general[number] = value;
    const auto read = [&](std::uint64_t address, std::span<std::byte> buffer) {
      std::ranges::fill(buffer, std::byte());
      for (const auto& [slot, value] : words) {
        if (slot - address < buffer.size())
          std::memcpy(&buffer[slot - address], &value, sizeof value);
      }
      return true;
    };
    std::vector<std::uint64_t> tokens;
    if (UserspaceWalker(pool_).walk({0, 1, 0, 1, 0, 0, 0}, start, read, tokens) != OCS_COMPLETE)
      return std::nullopt;
    return tokens;
  }

 private:
  Library library_{FIXTURES "/idioms.so"};
  std::vector<std::uint32_t> pool_ = std::vector<std::uint32_t>(OCS_SEGMENT_WORDS);
};

TEST_CASE_METHOD(Idioms, "the caller is found where OCaml's CFI is wrong") {
  const Address root = at("returned");
  const auto expect = [&](const std::string& place, const std::map<int, std::uint64_t>& registers,
                          const std::map<std::uint64_t, std::uint64_t>& words) {
    CAPTURE(place);
    CHECK(walk(place, registers, words) == std::vector<std::uint64_t>{at(place) + 1, root});
  };
  expect("growing", {{OCS_SP, kCfa - 16}}, {{kCfa - 8, root}});
  expect("before_save", {{OCS_SP, kCfa - 32}, {OCS_X30, root}}, {});
  expect("in_try", {{OCS_SP, kCfa - 48}}, {{kCfa - 8, root}});
  expect("collecting", {{OCS_SP, kCfa - 48}}, {{kCfa - 8, root}});
  expect("on_c_stack", {{OCS_SP, 0x5000'0000}, {OCS_X29, kCfa - 64}}, {{kCfa - 8, root}});
  expect("handler", {{OCS_SP, kCfa - 32}}, {{kCfa - 8, root}});
  expect("after_pop", {{OCS_SP, kCfa}, {OCS_X30, root}}, {});
  CHECK(walk("raising", {{OCS_SP, kCfa - 32}, {16, at("handler")}}, {{kCfa - 8, root}}) ==
        std::vector<std::uint64_t>{at("handler") + 1, root});
}

TEST_CASE_METHOD(Idioms, "a return address loses its signature") {
  const std::uint64_t signed_root = at("returned") | 0x002b'0000'0000'0000;
  CHECK(walk("without_cfi", {{OCS_SP, kCfa - 48}}, {{kCfa - 40, signed_root}}) ==
        std::vector<std::uint64_t>{at("without_cfi") + 1, at("returned")});
}

TEST_CASE_METHOD(Idioms, "a signal's frame leads to the interrupted code and its x30") {
  // The kernel's `rt_sigframe` has x0 at offset 312, and then x1 to x30, sp and pc.
  constexpr std::uint64_t kFrame = kCfa - 4096;
  const auto saved = [](std::uint64_t index) { return kFrame + 312 + 8 * index; };
  CHECK(walk("without_cfi", {{OCS_SP, kFrame - 48}},
             {{kFrame - 40, at("sigreturn")},
              {saved(30), at("returned")},
              {saved(31), kCfa},
              {saved(32), at("after_pop")}}) ==
        std::vector<std::uint64_t>{at("without_cfi") + 1, at("sigreturn"), at("after_pop") + 1,
                                   at("returned")});
}

TEST_CASE_METHOD(Idioms, "code that returns with a frame gets no rules") {
  CHECK_FALSE(walk("unbalanced", {{OCS_SP, kCfa}, {OCS_X30, at("returned")}}, {}).has_value());
}

}  // namespace
}  // namespace ocs

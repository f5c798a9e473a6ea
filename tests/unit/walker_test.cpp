// Tests the stack walker and its unwind tables, on stacks made by hand.
#include <rapidcheck.h>

#include "bpf/walker/userspace_walker.h"
#include "symbolizer/binary/unwind_table.h"
#include "tests/support/tokens.h"
#include "tests/unit/catch.h"

namespace ocs {
namespace {

constexpr AddressRange kCode = {0x1000, 0x3000};
constexpr Address kRoot = 0x2f80;
constexpr Address kLeaf = 0x1001;
constexpr std::uint64_t kStack = 0x7000'0000;
constexpr std::size_t kSites = 200;

// The test's call sites are densely packed over many slots of the unwind table's index, and their
// frames take from 8 bytes to over a page.
Address site(std::size_t index) { return 0x1100 + index * 7 + index / 50 * 0x400; }
std::uint16_t size_at(std::size_t index) {
  return static_cast<std::uint16_t>(index == 7 ? 5000 : 8 + index % 9 * 8);
}

class Fixture {
 public:
  explicit Fixture(const ocs_rule& leaf_rule = make_rule(OCS_RULE_RETURN, 8)) {
    Rows rows;
    rows.append(kCode.start, leaf_rule);
    rows.append(kCode.start + 16, kNoRule);
    rows.append(kRoot - 16, make_rule(OCS_RULE_ROOT));
    std::vector<ocaml::Descriptor> descriptors;
    descriptors.reserve(kSites);
    for (std::size_t i = 0; i < kSites; i++) descriptors.push_back({site(i), 0, size_at(i)});
    const ocs_mapping mapping{kCode.start, kCode.end, kCode.start, sizeof mapping, OCS_WALKING};
    std::memcpy(pool_.data(), &mapping, sizeof mapping);
    std::ranges::copy(encode_table(kCode, rows, descriptors), pool_.begin() + sizeof mapping);
  }

  // Walks a stack with the call sites `sites`, innermost first, and then the return address `last`.
  ocs_status walk(const std::vector<std::size_t>& sites, Address last = kRoot) {
    std::vector<std::uint64_t> stack;
    for (const std::size_t index : sites) {
      stack.push_back(site(index));
      // Fill each frame with valid return addresses, as decoys that the walker must skip.
      stack.resize(stack.size() + size_at(index) / 8 - 1, site(0));
    }
    stack.push_back(last);
    stack.resize((stack.size() + 511) / 512 * 512);
    const Bytes memory = std::as_bytes(std::span(stack));
    const auto read = [&](std::uint64_t address, std::span<std::byte> buffer) {
      if (address < kStack || address - kStack + buffer.size() > memory.size()) return false;
      std::ranges::copy(memory.subspan(address - kStack, buffer.size()), buffer.begin());
      return true;
    };
    ocs_registers registers{{}, kLeaf, 0};
    registers.general[OCS_SP] = registers.general[OCS_FRAME_POINTER] = kStack;
    registers.general[ocs_tracked_register(0)] = kLeaf + 1;
    tokens.clear();
    return walker_.walk({0, 1, 0, 1, 0, 0, 0}, registers, read, tokens);
  }

  [[nodiscard]] bool gave(const std::vector<std::size_t>& sites) const {
    std::vector<std::uint64_t> expected = {kLeaf + 1};
    for (const std::size_t index : sites) expected.push_back(site(index));
    expected.push_back(kRoot);
    return expand_tokens(tokens) == expected;
  }

  std::vector<std::uint64_t> tokens;

 private:
  std::vector<std::uint32_t> pool_ = std::vector<std::uint32_t>(OCS_SEGMENT_WORDS);
  UserspaceWalker walker_{pool_};
};

TEST_CASE("any mixture of cycles comes out frame for frame") {
  Fixture fixture;
  CHECK(rc::check([&] {
    std::vector<std::size_t> sites;
    for (int part = *rc::gen::inRange(0, 12); part > 0; part--) {
      const auto variety = *rc::gen::element<std::size_t>(2, 10, kSites);
      const auto period = *rc::gen::element<std::size_t>(1, 2, 3, 17, 127, 128, 129, 1100);
      const auto cycle = *rc::gen::container<std::vector<std::size_t>>(
          period, rc::gen::inRange<std::size_t>(0, variety));
      const auto frames = *rc::gen::inRange<std::size_t>(0, 3000);
      for (std::size_t i = 0; i < frames; i++) sites.push_back(cycle[i % period]);
    }
    RC_ASSERT(fixture.walk(sites) == OCS_COMPLETE);
    RC_ASSERT(fixture.gave(sites));
  }));
}

TEST_CASE("recursion takes few tokens") {
  Fixture fixture;
  std::vector<std::size_t> sites(300'000);
  for (std::size_t i = 0; i < sites.size(); i++) sites[i] = 10 + i % 30;
  CHECK(fixture.walk(sites) == OCS_COMPLETE);
  CHECK(fixture.gave(sites));
  CHECK(fixture.tokens.size() < 200);
}

TEST_CASE("a walk that cannot go on says why") {
  Fixture fixture;
  CHECK(fixture.walk({1, 2}, 0x9999) == OCS_UNKNOWN_CODE);
  CHECK(fixture.walk({1, 2}, site(3) + 1) == OCS_NO_RULE);
  CHECK(fixture.walk({1, 2}, site(7)) == OCS_UNREADABLE_STACK);
  CHECK(fixture.walk(std::vector<std::size_t>(OCS_MAX_DEPTH + 1000, 9)) == OCS_TOO_DEEP);
}

TEST_CASE("a rule that leads back to its own frame ends the walk at once") {
  ocs_rule in_place = make_rule(OCS_RULE_RETURN, 8);
  in_place.base = OCS_FRAME_POINTER;
  Fixture looping(in_place);
  CHECK(looping.walk({}, kLeaf + 1) == OCS_STACK_LOOP);
  CHECK(looping.tokens.size() < 10);

  ocs_rule from_register = make_rule(OCS_RULE_RETURN, 8);
  from_register.return_register = static_cast<std::uint8_t>(ocs_tracked_register(0));
  Fixture climbing(from_register);
  CHECK(climbing.walk({}) == OCS_CALLER_OVERWRITTEN);
  CHECK(climbing.tokens.size() < 10);
}

TEST_CASE("a table with an impossible frame size is refused") {
  Rows rows;
  rows.append(kCode.start, kFunctionEntry);
  const std::vector<ocaml::Descriptor> descriptors = {{site(0), 0, 16}};
  std::vector<std::uint32_t> words = encode_table(kCode, rows, descriptors);
  CHECK(is_sound_table(words));
  for (const std::uint32_t size : {0U, 1U, 12U, 0xffffU, 0x10008U}) {
    words.back() = size << OCS_INDEX_SLOT_BITS | words.back() % OCS_INDEX_SLOT_BYTES;
    CHECK_FALSE(is_sound_table(words));
  }
}

TEST_CASE("patches replace exactly their ranges") {
  CHECK(rc::check([] {
    const auto address = rc::gen::inRange<Address>(0, 40);
    std::array<std::int32_t, 50> expected{};
    Rows rows;
    for (Address at = 0; at < expected.size(); at++) {
      expected.at(at) = static_cast<std::int32_t>(at / 5 * 8);
      rows.append(at, make_rule(OCS_RULE_RETURN, expected.at(at)));
    }
    std::vector<Patch> patches;
    for (Address start = *address / 4; start < 40; start += *address / 4) {
      const Patch& patch = patches.emplace_back(Patch{
          {start, start + 1 + *address / 5}, make_rule(OCS_RULE_RETURN, -static_cast<int>(start))});
      for (; start < patch.range.end; start++) expected.at(start) = patch.rule.offset;
    }
    std::ranges::reverse(patches);
    rows.apply(patches);
    for (Address at = 0; at < expected.size(); at++)
      RC_ASSERT(rows.at(at).offset == expected.at(at));
  }));
}

}  // namespace
}  // namespace ocs

#include <set>

#include "daemon/process/address_space.h"
#include "symbolizer/base/table.h"
#include "tests/unit/catch.h"

namespace ocs {
namespace {

std::shared_ptr<CodeFile> file(std::uint32_t id) {
  return std::make_shared<CodeFile>(CodeFile{FileId{id}, "", OCS_WALKING});
}

// Returns the id of the file that is mapped at `address` at `time`, and the offset in that file.
std::pair<std::uint32_t, std::uint64_t> at(const AddressSpace& space, Time time,
                                           std::uint64_t address) {
  const Mapping* mapping = find_mapping(space.at(time), address);
  if (mapping == nullptr) return {0, 0};
  return {index_of(mapping->file->id), address - mapping->start + mapping->offset};
}

TEST_CASE("a mapping replaces the part that it overlaps, from its own time") {
  using Place = std::pair<std::uint32_t, std::uint64_t>;
  AddressSpace space;
  space.map({0x1000, 0x4000, 0x100, file(1), 10});
  space.map({0x2000, 0x3000, 0, file(2), 20});
  CHECK(at(space, 5, 0x2800) == Place{0, 0});
  CHECK(at(space, 15, 0x2800) == Place{1, 0x1900});
  CHECK(at(space, 25, 0x2800) == Place{2, 0x800});
  for (const Time time : {15U, 25U}) {
    CHECK(at(space, time, 0x1800) == Place{1, 0x900});
    CHECK(at(space, time, 0x3800) == Place{1, 0x2900});
  }
}

TEST_CASE("the pool reuses memory only after its delay, and merges it") {
  std::vector<std::uint32_t> words(64);
  Pool pool(words);
  const std::array<std::byte, 250> bytes{};
  std::vector<Pool::Block> blocks;
  while (auto block = pool.store(std::span(bytes).first(60))) blocks.push_back(std::move(block));
  REQUIRE(blocks.size() == 4);
  constexpr Time kReleased = 7 * kSecond;
  for (const std::size_t index : {0U, 2U, 3U, 1U}) blocks[index].reset();
  pool.reclaim(kReleased);
  pool.reclaim(kReleased + Pool::kReuseDelay - 1);
  CHECK(pool.store(std::span(bytes).first(1)) == nullptr);
  pool.reclaim(kReleased + Pool::kReuseDelay);
  CHECK(pool.store(bytes) != nullptr);
}

struct CountedSegments : PoolMemory {
  bool add_segment(std::uint32_t number) override {
    return present.size() < most && present.insert(number).second;
  }
  void remove_segment(std::uint32_t number) override { REQUIRE(present.erase(number) == 1); }

  std::set<std::uint32_t> present;
  std::size_t most = 4;
};

TEST_CASE("the pool has only the segments that its blocks lie in") {
  using Numbers = std::set<std::uint32_t>;
  std::vector<std::uint32_t> words(5 * OCS_SEGMENT_WORDS);
  const std::vector<std::byte> two_segments(2 * OCS_SEGMENT_WORDS * sizeof(std::uint32_t));
  CountedSegments memory;
  Pool pool(words, &memory);
  const Pool::Block small = pool.store(std::span(two_segments).first(100));
  CHECK(memory.present == Numbers{0});
  Pool::Block large = pool.store(two_segments);
  CHECK(memory.present == Numbers{0, 1, 2});
  // The block would need two more segments of the pool, and the mock kernel has room for only one.
  CHECK(pool.store(two_segments) == nullptr);
  CHECK(memory.present == Numbers{0, 1, 2});
  large.reset();
  pool.reclaim(0);
  CHECK(memory.present == Numbers{0, 1, 2});
  pool.reclaim(Pool::kReuseDelay);
  CHECK(memory.present == Numbers{0});
}

TEST_CASE("other code cannot take the end of the pool from OCaml's") {
  std::vector<std::uint32_t> words(80);
  Pool pool(words);
  const std::array<std::byte, 1> bytes{};
  std::vector<Pool::Block> blocks;
  while (auto block = pool.store(bytes, Pool::Priority::kOther)) blocks.push_back(std::move(block));
  CHECK(blocks.size() == 8);
  while (auto block = pool.store(bytes, Pool::Priority::kOCaml)) blocks.push_back(std::move(block));
  CHECK(blocks.size() == 10);
}

TEST_CASE("one user cannot fill a pool that all share") {
  constexpr std::uint32_t kAlice = 1001;
  constexpr std::uint32_t kBob = 1002;
  std::vector<std::uint32_t> words(1 << 16);
  Pool pool(words, nullptr, /*is_shared=*/true);
  const std::vector<std::byte> bytes(4000);
  const auto fill = [&](std::uint32_t user) {
    std::vector<Pool::Block> blocks;
    while (auto block = pool.store(bytes, Pool::Priority::kOCaml, user))
      blocks.push_back(std::move(block));
    return blocks;
  };
  std::vector<Pool::Block> alices = fill(kAlice);
  const std::size_t quota = alices.size();
  CHECK(quota * bytes.size() > pool.capacity_bytes() * 45 / 100);
  const std::vector<Pool::Block> bobs = fill(kBob);
  CHECK(bobs.size() == quota);

  alices.clear();
  pool.reclaim(0);
  pool.reclaim(Pool::kReuseDelay);
  CHECK(fill(kAlice).size() == quota);
}

}  // namespace
}  // namespace ocs

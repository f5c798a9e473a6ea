#include "daemon/process/address_space.h"
#include "symbolizer/base/table.h"
#include "tests/unit/catch.h"

namespace ocs {
namespace {

std::shared_ptr<CodeFile> file(std::uint32_t id) {
  return std::make_shared<CodeFile>(CodeFile{FileId{id}, "", OCS_WALKING});
}

// The file and the offset in it.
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

}  // namespace
}  // namespace ocs

#include <sys/mman.h>

#include "daemon/capture/aggregator.h"
#include "daemon/system/requirements.h"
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

TEST_CASE("a frame that was walked by a replaced file's table is not believed") {
  AddressSpace space;
  space.map({0x1000, 0x2000, 0, file(1), 10});
  space.map({0x2000, 0x3000, 0, file(2), 20});
  Aggregator aggregator(Recursion::kKeep);
  const auto lifetime = std::make_shared<Lifetime>();
  for (const Time as_of : {15U, 25U}) {
    aggregator.add(
        {{30, 1, 1, 0, 0, 0}, as_of, 1, OCS_COMPLETE, "", {0x1011, 0x2021, 0x1031}, nullptr},
        space.at(30), lifetime);
  }
  const auto& samples = lifetime->threads.at(1).samples;
  const FrameKey leaf = frame_key(FileId{1}, 0x10);
  CHECK(aggregator.stacks().path(samples[0].stack) ==
        std::vector{FrameKey{OCS_CODE_REPLACED}, leaf});
  CHECK(aggregator.stacks().path(samples[1].stack) ==
        std::vector{frame_key(FileId{1}, 0x30), frame_key(FileId{2}, 0x20), leaf});
}

TEST_CASE("a sample with no frames, or a repeat of none, is marked") {
  Aggregator aggregator(Recursion::kFold);
  const auto lifetime = std::make_shared<Lifetime>();
  for (const auto& tokens : {std::vector<std::uint64_t>{}, {ocs_repeat_token(3, 5)}}) {
    aggregator.add({{30, 1, 1, 0, 0, 0}, 25, 1, OCS_COMPLETE, "", tokens, nullptr}, {}, lifetime);
    CHECK(aggregator.stacks().path(lifetime->threads.at(1).samples.back().stack) ==
          std::vector{FrameKey{OCS_UNREADABLE_STACK}});
  }
  CHECK(aggregator.tally().incomplete() == 2);
}

TEST_CASE("a file with the same inode number on another device is not the mapped one") {
  const Fd memory(memfd_create("code", MFD_CLOEXEC));
  const FileStamp stamp = stamp_of(memory);
  CodeMapping mapping{.device = stamp.device,
                      .inode = stamp.inode,
                      .path = "/proc/self/fd/" + std::to_string(memory.get())};
  CHECK(open_mapping(mapping, 0).get() >= 0);
  mapping.device++;
  CHECK(open_mapping(mapping, 0).get() < 0);
}

TEST_CASE("the pool reuses memory only after its delay, and merges it") {
  std::vector<std::uint32_t> words(64);
  Pool pool(words);
  const std::array<std::byte, 250> bytes{};
  std::vector<Pool::Block> blocks;
  while (auto block = pool.store(std::span(bytes).first(60))) blocks.push_back(std::move(block));
  REQUIRE(blocks.size() == 4);
  const Time released = now();
  for (const std::size_t index : {0U, 2U, 3U, 1U}) blocks[index].reset();
  pool.reclaim(released + Pool::kReuseDelay - 1);
  CHECK(pool.store(std::span(bytes).first(1)) == nullptr);
  pool.reclaim(now() + Pool::kReuseDelay);
  CHECK(pool.store(bytes) != nullptr);
}

TEST_CASE("kernels that sampling can freeze are refused") {
  const auto verdict = [](const KernelIdentity& kernel) -> std::string {
    try {
      require_safe_kernel(kernel);
      return "safe";
    } catch (const Error& error) {
      return std::string(error.what()).find("freeze") != std::string::npos ? "freezes" : "too old";
    }
  };
  CHECK(verdict({"5.15.0-91-generic", "#101-Ubuntu SMP", ""}) == "too old");
  CHECK(verdict({"6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", ""}) ==
        "freezes");
  CHECK(verdict({"6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)", ""}) ==
        "safe");
  CHECK(verdict({"6.1.35", "#1 SMP", ""}) == "freezes");
  CHECK(verdict({"6.2.0-39-generic", "#40-Ubuntu", "Ubuntu 6.2.0-39.40-generic 6.2.16\n"}) ==
        "freezes");
  CHECK(verdict({"6.3.0-7-generic", "#7-Ubuntu", "Ubuntu 6.3.0-7.7-generic 6.3.12\n"}) == "safe");
  CHECK(verdict({"6.3.9-arch1-1", "#1 SMP", ""}) == "freezes");
  CHECK(verdict({"6.6.87.2-microsoft-standard-WSL2", "#1 SMP", ""}) == "safe");
  CHECK(verdict({"7.0-rc1", "#1 SMP", ""}) == "safe");
}

}  // namespace
}  // namespace ocs

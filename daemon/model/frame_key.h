// Identifies a frame before it has a name.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "bpf/abi/records.h"

namespace ocs {

enum class FileId : std::uint32_t {};

// A key is a kernel address, or a file and an offset in it, and so is the same in every process.
// File 0 holds the labels, whose offsets are the reasons for an incomplete stack.
enum class FrameKey : std::uint64_t {};

constexpr unsigned kFileOffsetBits = 36;
constexpr FrameKey kFoldedFrames{OCS_STATUS_COUNT};

[[nodiscard]] constexpr std::uint64_t bits_of(FrameKey key) {
  return static_cast<std::uint64_t>(key);
}
[[nodiscard]] constexpr std::uint64_t offset_of(FrameKey key) {
  return bits_of(key) % (1ULL << kFileOffsetBits);
}
[[nodiscard]] constexpr FileId file_of(FrameKey key) {
  return static_cast<FileId>(bits_of(key) >> kFileOffsetBits);
}
[[nodiscard]] inline bool is_kernel(FrameKey key) {
  return ocs_token_tag(bits_of(key)) == OCS_TAG_KERNEL;
}

[[nodiscard]] constexpr FrameKey frame_key(FileId file, std::uint64_t offset) {
  return FrameKey{static_cast<std::uint64_t>(file) << kFileOffsetBits |
                  offset_of(FrameKey{offset})};
}

// An offset also carries ocs_sample.detail, unless it is beyond the first 64 MiB of its file.
constexpr unsigned kDetailShift = 26;
constexpr std::uint64_t kHasDetail = std::uint64_t{1} << (kFileOffsetBits - 1);

[[nodiscard]] constexpr std::uint64_t with_detail(std::uint64_t offset, std::uint64_t detail) {
  return offset >> kDetailShift != 0 ? offset
                                     : kHasDetail | detail % OCS_DETAILS << kDetailShift | offset;
}

[[nodiscard]] constexpr std::pair<std::uint64_t, std::uint32_t> split_detail(std::uint64_t offset) {
  if (offset < kHasDetail) return {offset, OCS_NO_DETAIL};
  return {offset % (1U << kDetailShift), (offset >> kDetailShift) % OCS_DETAILS};
}

// These are the reasons for an incomplete stack, in the order of ocs_status.
inline constexpr std::array<const char*, OCS_STATUS_COUNT> kReasons = {"",
                                                                       "",
                                                                       "unknown code",
                                                                       "table not ready",
                                                                       "no unwind information",
                                                                       "caller overwritten",
                                                                       "unreadable stack",
                                                                       "parent fiber unlinked",
                                                                       "too deep",
                                                                       "exit or exec",
                                                                       "bad ELF file",
                                                                       "file not opened",
                                                                       "table memory full",
                                                                       "code replaced",
                                                                       "stack loop"};
static_assert(kReasons.back() != nullptr);

}  // namespace ocs

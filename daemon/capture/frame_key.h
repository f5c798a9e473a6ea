#pragma once

#include <cstdint>

#include "bpf/abi/records.h"
#include "daemon/parser/messages.h"

namespace ocs {

// A frame before it has a name, the same in every process: a kernel address, or a file and an
// offset in it. File 0 holds the labels, whose offsets are the reasons for an incomplete stack.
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

[[nodiscard]] constexpr const char* reason_of(ocs_status status) {
  switch (status) {
    case OCS_UNKNOWN_CODE:
      return "unknown code";
    case OCS_TABLE_PENDING:
      return "table not ready";
    case OCS_NO_RULE:
      return "no unwind information";
    case OCS_CALLER_OVERWRITTEN:
      return "caller overwritten";
    case OCS_UNREADABLE_STACK:
      return "unreadable stack";
    case OCS_HIDDEN_PARENT:
      return "parent fiber unlinked";
    case OCS_TOO_DEEP:
      return "too deep";
    case OCS_NO_USER_STACK:
      return "exit or exec";
    case OCS_BAD_FILE:
      return "bad ELF file";
    case OCS_UNOPENED_FILE:
      return "file not opened";
    case OCS_POOL_FULL:
      return "table memory full";
    case OCS_CODE_REPLACED:
      return "code replaced";
    case OCS_STACK_LOOP:
      return "stack loop";
    default:
      return "";
  }
}

}  // namespace ocs

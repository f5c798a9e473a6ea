// Identifies a frame before it has a name, in a way that is the same in every process.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "bpf/abi/records.h"

namespace ocs {

// Kernel frames and labels are in no file, and have FileId{0}.
enum class FileId : std::uint32_t {};

struct FrameKey {
  enum class Kind : std::uint8_t {
    kCode,        // An instruction in a file, whose file offset is `value`.
    kKernel,      // An instruction in the kernel, whose address is `value`.
    kIncomplete,  // The root of an incomplete stack, whose ocs_status is `value`.
    kFolded,      // The marker that replaces the middle of a deep recursion.
    kLabel,       // A frame from the BPF programs that is no code, whose ocs_label is `value`.
  };

  Kind kind = Kind::kCode;
  // For a leaf frame, `detail` is the GC's phase or which word of an allocation was hit. For
  // the entry of a function that awaits a callback, it is OCS_AWAITER.
  std::uint16_t detail = OCS_NO_DETAIL;
  FileId file{};
  std::uint64_t value = 0;

  bool operator==(const FrameKey&) const = default;
};

// The reasons for an incomplete stack, in the order of ocs_status.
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

template <>
struct std::hash<ocs::FrameKey> {
  std::size_t operator()(const ocs::FrameKey& key) const noexcept {
    return key.value ^ static_cast<std::uint64_t>(key.file) << 32 ^ std::uint64_t{key.detail} << 52;
  }
};

#pragma once

#include "daemon/system/clock.h"
#include "daemon/system/proc.h"
#include "symbolizer/base/fd.h"

namespace ocs {

// Tells one content of a file from the next.
struct FileStamp {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::uint64_t modified = 0;

  bool operator==(const FileStamp&) const = default;
  // Whether the file has been written since `time`. 0 stands for a time that is unknown.
  [[nodiscard]] bool modified_since(Time time) const;
};

[[nodiscard]] FileStamp stamp_of(const Fd& fd);

// Opens the very file that was mapped at `time`, even if it is deleted or in another mount
// namespace. Never opens one that has taken its place. Empty, with errno set, if that cannot be
// done.
[[nodiscard]] Fd open_mapping(const CodeMapping& mapping, Time time);

// A copy of the vDSO, which is the same in every 64-bit process.
[[nodiscard]] Fd open_vdso();

}  // namespace ocs

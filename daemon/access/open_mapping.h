// Opens the files that processes have mapped, and tells whether they have changed since.
#pragma once

#include "daemon/linux/clock.h"
#include "daemon/linux/proc.h"
#include "symbolizer/base/fd.h"

namespace ocs {

// Returns a file's stamp from the kernel's cached attributes, so that a hung mount cannot block.
[[nodiscard]] FileStamp stamp_of(const Fd& fd);
// Returns whether a file is on a network or FUSE mount, whose server can say anything of it.
[[nodiscard]] bool is_on_remote_mount(const Fd& file);
// Returns whether the file was written after `time`, or false if `time` is 0 (unknown).
[[nodiscard]] bool modified_since(const FileStamp& stamp, Time time);

// Opens the file that was mapped at `time`, even if it is deleted or in another mount namespace,
// and never one that has taken its place. Returns an empty Fd, with errno set, if it cannot.
// With `serves_others`, privilege is used only for a file that is sure to be the mapped one.
[[nodiscard]] Fd open_mapping(const CodeMapping& mapping, Time time, bool serves_others);

// Returns a copy of the vDSO, which is the same in every 64-bit process.
[[nodiscard]] Fd open_vdso();

}  // namespace ocs

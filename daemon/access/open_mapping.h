// Opens the files that processes have mapped, and tells whether they have changed since.
#pragma once

#include "daemon/linux/clock.h"
#include "daemon/linux/proc.h"
#include "symbolizer/base/fd.h"

namespace ocs {

// Returns the stamp from the attributes that the kernel has cached, so a hung mount cannot block
// it.
[[nodiscard]] FileStamp stamp_of(const Fd& fd);
// Whether the file has been written since `time`. 0 stands for a time that is unknown.
[[nodiscard]] bool modified_since(const FileStamp& stamp, Time time);

// Opens the file that was mapped at `time`, even if it is deleted or in another mount namespace,
// and never one that has taken its place. Returns an empty Fd, with errno set, if it cannot.
// With `serves_others`, privilege is used only for a file that is sure to be the mapped one.
[[nodiscard]] Fd open_mapping(const CodeMapping& mapping, Time time, bool serves_others);

// Returns a copy of the vDSO, which is the same in every 64-bit process.
[[nodiscard]] Fd open_vdso();

}  // namespace ocs

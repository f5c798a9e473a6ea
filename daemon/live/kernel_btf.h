// Cuts the kernel's BTF down to the types that the BPF programs read. libbpf searches all of the
// kernel's types once for each of ours, which would take a tenth of a recording's CPU time.
#pragma once

#include "symbolizer/base/bytes.h"
#include "symbolizer/base/fd.h"

namespace ocs {

// Returns a file with the running kernel's definitions of a BPF object's types, for CO-RE.
[[nodiscard]] Fd open_kernel_btf(Bytes object_image);

}  // namespace ocs

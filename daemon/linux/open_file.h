// Opens files at paths that another user controls. A handle is an O_PATH descriptor, which has no
// effect on the file.
#pragma once

#include <filesystem>

#include "symbolizer/base/fd.h"

namespace ocs {

[[nodiscard]] Fd find_file(const std::string& path);
// Follows no link and no "..". The service's RestrictSUIDSGID forbids openat2, which could do this.
[[nodiscard]] Fd find_without_links(const Fd& root, const std::filesystem::path& path);

// Opens only a regular file for reading, as opening a device or a FIFO could block or have effects.
[[nodiscard]] Fd open_regular(const Fd& handle);

[[nodiscard]] Fd duplicate(const Fd& fd);

// Returns the link in /proc that leads to the descriptor's file.
[[nodiscard]] std::string path_of(const Fd& fd);

}  // namespace ocs

// Safely opens files at paths that another user controls. A handle is an O_PATH descriptor, whose
// opening has no side effect on the file.
#pragma once

#include <filesystem>

#include "symbolizer/base/fd.h"

namespace ocs {

[[nodiscard]] Fd find_file(const std::string& path);
// Resolves `path` under `root`, following no symbolic link and no "..". openat2 could do so too,
// but systemd's RestrictSUIDSGID forbids that call in the service.
[[nodiscard]] Fd find_without_links(const Fd& root, const std::filesystem::path& path);

// Reopens a handle for reading, but only a regular file's: a device or a FIFO could block.
[[nodiscard]] Fd open_regular(const Fd& handle);

[[nodiscard]] Fd duplicate(const Fd& fd);

// Returns the link in /proc that leads to the descriptor's file.
[[nodiscard]] std::string path_of(const Fd& fd);

}  // namespace ocs

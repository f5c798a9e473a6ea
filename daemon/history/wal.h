// Detects corruption in SQLite's write-ahead log, whose damaged tail SQLite drops without an error.
#pragma once

#include <cstdint>
#include <string>

namespace ocs {

// Whether the log has a committed transaction after the `accepted` frames that SQLite has read.
[[nodiscard]] bool wal_has_lost_commits(const std::string& path, std::uint64_t page_size,
                                        std::uint64_t accepted);

}  // namespace ocs

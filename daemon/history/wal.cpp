#include "daemon/history/wal.h"

#include <endian.h>
#include <fcntl.h>

#include <array>

#include "symbolizer/base/fd.h"

namespace ocs {

// The log's format is described at https://sqlite.org/fileformat.html#the_write_ahead_log.
bool wal_has_lost_commits(const std::string& path, std::uint64_t page_size,
                          std::uint64_t accepted) {
  constexpr std::size_t kHeaderSalt = 4;
  constexpr std::size_t kFrameCommit = 1;
  constexpr std::size_t kFrameSalt = 2;
  constexpr std::uint32_t kMostRestarts = 1 << 20;
  std::array<std::uint32_t, 8> header{};
  std::array<std::uint32_t, 6> frame{};
  const Fd log(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const auto read_at = [&](auto& words, std::uint64_t offset) {
    return pread(log.get(), words.data(), sizeof words, static_cast<off_t>(offset)) == sizeof words;
  };
  if (!read_at(header, 0)) return false;
  for (std::uint64_t index = accepted;
       read_at(frame, sizeof header + index * (sizeof frame + page_size)); index++) {
    // SQLite adds 1 to the salt whenever it resets the log, and leaves the old frames in the file.
    // A frame with a slightly lower salt is therefore stale, and not lost.
    const std::uint32_t restarts = be32toh(header[kHeaderSalt]) - be32toh(frame[kFrameSalt]);
    if (frame[kFrameCommit] != 0 && (restarts == 0 || restarts > kMostRestarts)) return true;
  }
  return false;
}

}  // namespace ocs

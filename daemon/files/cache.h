// The directory of the disk cache, whose files hold the ELF parser's results, above all. A failure
// of the cache only makes a run slower.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>

#include "symbolizer/base/fd.h"

namespace ocs {

// Opens the cache in the first of $CACHE_DIRECTORY, $XDG_CACHE_HOME and ~/.cache that only our user
// can write to.
[[nodiscard]] Fd open_cache_directory();

// A file of the cache, for a CacheEntry. It has no descriptor if the cache cannot be used.
struct CacheFile {
  Fd fd{};
  std::string name{};
  std::uint64_t inode = 0;
  std::uint64_t size_at_open = 0;
};

class Cache {
 public:
  enum class Use : std::uint8_t { kRead, kAppend };

  static constexpr std::uint64_t kMaxBytes = 256 << 20;

  Cache();

  // Opens the file that this build of ocsampled keeps for `key`. To append, it is made if need be.
  [[nodiscard]] CacheFile open(const std::string& key, Use use) const;
  // Removes a file that is damaged, or else makes room for what has been appended to it. Its
  // descriptor may have been moved away.
  void close(const CacheFile& file, bool is_damaged);

  // Returns `compute()`, or what it gave for `key` since the machine started. A new value is stored
  // only if `is_current` then holds.
  [[nodiscard]] std::string get_for_this_boot(
      const std::string& key, const std::function<std::string()>& compute,
      const std::function<bool()>& is_current = [] { return true; });

 private:
  void trim() const;

  Fd directory_;
  std::string build_;
  std::mutex trimming_;  // Every parser's thread may call close().
  std::uint64_t written_since_trim_ = kMaxBytes;
};

}  // namespace ocs

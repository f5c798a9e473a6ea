// A disk cache of the ELF parser's results, such as unwind tables. A failure of the cache only
// makes a run slower.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "symbolizer/base/fd.h"

namespace ocs {

// Opens the cache in the first of $CACHE_DIRECTORY, $XDG_CACHE_HOME and ~/.cache that only our user
// can write to.
[[nodiscard]] Fd open_cache_directory();

class Cache {
 public:
  static constexpr std::uint64_t kMaxBytes = 128 << 20;

  Cache();

  // Returns the value for `key`, but only if this same build of ocsampled stored it.
  [[nodiscard]] std::optional<std::string> get(const std::string& key) const;
  void put(const std::string& key, std::string_view value);

 private:
  [[nodiscard]] std::string name_of(const std::string& key) const;
  void trim() const;

  Fd directory_;
  std::string build_;
  std::mutex writing_;  // Every parser's thread may call put().
  std::uint64_t written_since_trim_ = kMaxBytes;
};

}  // namespace ocs

// Keeps what the parser has made of files, from one run to the next. Whatever goes wrong with the
// cache only makes a run slower.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "symbolizer/base/fd.h"

namespace ocs {

// It is in $CACHE_DIRECTORY, $XDG_CACHE_HOME or ~/.cache: the first that only our user can write
// to.
[[nodiscard]] Fd open_cache_directory();

class Cache {
 public:
  static constexpr std::uint64_t kMaxBytes = 128 << 20;

  Cache();

  // Returns only what this build has put there under this key.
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

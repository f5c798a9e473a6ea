// Has a parser load a file and name its frames, and lends it that file's entries in the cache. One
// entry has what comes from the file alone, and one what also depends on its debug files.
#pragma once

#include "daemon/files/cache.h"
#include "daemon/model/code_mapping.h"
#include "daemon/sandbox/parser.h"

namespace ocs {

// Only one thread at a time may use a CachedFile.
class CachedFile {
 public:
  // `handle` is an O_PATH descriptor of the file, or an open one.
  CachedFile(std::shared_ptr<const Fd> handle, std::shared_ptr<Cache> cache)
      : handle_(std::move(handle)), cache_(std::move(cache)) {}

  [[nodiscard]] ParseReply load(Parser& parser, FileId id);
  // Answers a kName request for the loaded file. `open_debug_files` gives the candidates.
  [[nodiscard]] ParseReply name(Parser& usual, const ParseRequest& request,
                                const std::function<std::vector<Fd>()>& open_debug_files);

 private:
  [[nodiscard]] std::string find_digest(Parser& parser, FileId id, const FileStamp& stamp);
  [[nodiscard]] CacheFile open_entry(const std::string& suffix, Cache::Use use) const;

  std::shared_ptr<const Fd> handle_;
  std::shared_ptr<Cache> cache_;
  std::string writers_;
  std::string key_;            // `key_` is empty for a file that is not cached.
  std::uint64_t changed_ = 0;  // `changed_` is the file's ctime from before it was hashed.
};

}  // namespace ocs

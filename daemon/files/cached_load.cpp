#include "daemon/files/cached_load.h"

#include <fmt/core.h>

namespace ocs {
namespace {

// A file below this size is not cached, as parsing it is about as fast as storing the result.
constexpr std::uint64_t kSmallestCachedBytes = 128 << 10;
// A file above this size is not cached, as a copy of it would take too much of the parser's memory.
constexpr std::uint64_t kLargestCachedBytes = 320 << 20;

// The cache key includes who can write the file. A malicious file that compromises its parser can
// then poison only the entries of files with the same writers.
std::string key_of(Writers writers, const std::string& digest) {
  return fmt::format("{} {} {}", writers.owner, writers.others, digest);
}

// Returns a cached parser reply, if it passes the same validation as a fresh one.
std::optional<ParseReply> find_reply(const Cache& cache, const std::string& key) try {
  const std::optional<std::string> entry = cache.get(key);
  if (!entry) return std::nullopt;
  auto reply = decode_message<ParseReply>(*entry);
  if (!reply.error.empty() || !is_sound(reply, {ParseRequest::Kind::kLoad})) return std::nullopt;
  return reply;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

ParseReply load_with_cache(Parser& parser, Cache& cache, FileId id, const FileStamp& stamp,
                           const std::function<ParserInput()>& open) {
  using Kind = ParseRequest::Kind;
  if (stamp.size < kSmallestCachedBytes || stamp.size > kLargestCachedBytes)
    return parser.call({Kind::kLoad, id}, open);
  ParseReply hashed = parser.call({Kind::kDigest, id}, open);
  if (!hashed.error.empty()) return hashed;
  if (std::optional<ParseReply> known = find_reply(cache, key_of(stamp.writers, hashed.digest))) {
    ParseRequest request{Kind::kLoadNames, id};
    request.functions = std::exchange(known->functions, {});
    request.has_frame_tables = known->info.warning.empty();
    ParseReply named = parser.call(std::move(request), open);
    return named.error.empty() ? std::move(*known) : std::move(named);
  }
  // The file may have changed since it was hashed, even with the same mtime. So the cache key uses
  // the digest of the private copy that is parsed.
  ParseReply reply = parser.call({Kind::kLoadCopy, id}, open);
  if (reply.error.empty()) cache.put(key_of(stamp.writers, reply.digest), encode_message(reply));
  return reply;
}

}  // namespace ocs

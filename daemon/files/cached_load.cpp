#include "daemon/files/cached_load.h"

#include <fmt/core.h>

namespace ocs {
namespace {

// A smaller file is parsed in about the time that it takes to store the result.
constexpr std::uint64_t kSmallestCachedBytes = 128 << 10;
// A larger one would leave the parser too little memory beside its copy.
constexpr std::uint64_t kLargestCachedBytes = 320 << 20;

// A file that has taken over its parser can forge any reply, but only for files of its own writers.
std::string key_of(Writers writers, const std::string& digest) {
  return fmt::format("{} {} {}", writers.owner, writers.others, digest);
}

// An entry is held to the same checks as the parser's own reply.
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
  // The file can have changed since it was hashed, and no time stamp need show that. So the entry
  // goes under the digest of the very bytes that are parsed.
  ParseReply reply = parser.call({Kind::kLoadCopy, id}, open);
  if (reply.error.empty()) cache.put(key_of(stamp.writers, reply.digest), encode_message(reply));
  return reply;
}

}  // namespace ocs

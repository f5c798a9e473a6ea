#include "daemon/code/cached_load.h"

#include <sys/stat.h>

namespace ocs {
namespace {

// A smaller file is parsed in about the time that it takes to store the result.
constexpr off_t kSmallestCachedBytes = 128 << 10;
// A larger one is mostly debug information, which the digest would read and the parser does not.
constexpr off_t kLargestCachedBytes = 512 << 20;

// An entry is held to the same checks as the parser's own reply.
std::optional<ParseReply> find_reply(const Cache& cache, const std::string& digest) try {
  const std::optional<std::string> entry = cache.get(digest);
  if (!entry) return std::nullopt;
  auto reply = decode_message<ParseReply>(*entry);
  if (!reply.error.empty() || !is_sound(reply, {ParseRequest::Kind::kLoad})) return std::nullopt;
  return reply;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

ParseReply load_with_cache(Parser& parser, Cache& cache, FileId id, const Fd& file) {
  using Kind = ParseRequest::Kind;
  struct stat before {};
  if (fstat(file.get(), &before) != 0 || before.st_size < kSmallestCachedBytes ||
      before.st_size > kLargestCachedBytes)
    return parser.call({Kind::kLoad, id}, file.get());
  ParseReply hashed = parser.call({Kind::kDigest, id}, file.get());
  if (!hashed.error.empty()) return hashed;
  if (std::optional<ParseReply> known = find_reply(cache, hashed.digest)) {
    ParseRequest request{Kind::kLoadNames, id};
    request.functions = std::exchange(known->functions, {});
    request.has_frame_tables = known->outline.warning.empty();
    ParseReply named = parser.call(std::move(request), file.get());
    return named.error.empty() ? std::move(*known) : std::move(named);
  }
  ParseReply reply = parser.call({Kind::kLoad, id}, file.get());
  // Its owner could change the file between the two requests, and can hide that from all but ctime.
  struct stat after {};
  if (reply.error.empty() && fstat(file.get(), &after) == 0 &&
      nanoseconds(after.st_ctim) == nanoseconds(before.st_ctim)) {
    WireWriter entry;
    entry(reply);
    cache.put(hashed.digest, entry.bytes);
  }
  return reply;
}

}  // namespace ocs

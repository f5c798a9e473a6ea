#include "daemon/files/cached_file.h"

#include <fmt/core.h>

#include "daemon/access/open_mapping.h"

namespace ocs {
namespace {

// A file below this size is not cached, as parsing it is about as fast as storing the result.
constexpr std::uint64_t kSmallestCachedBytes = 128 << 10;
// A file above this size is not cached. It is mostly debug info, which only hashing would read.
constexpr std::uint64_t kLargestCachedBytes = 320 << 20;

// A key says who can write a file, and which server if it is on a network or FUSE mount. A
// malicious file that compromises its parser can then poison only the entries of files like it.
std::string describe_writers(const Fd& file, const FileStamp& stamp) {
  return fmt::format("{} {} {}", stamp.writers.owner, stamp.writers.others,
                     is_on_remote_mount(file) ? stamp.device : 0);
}

// No user can set a ctime, and every write changes it.
std::string describe_version(const FileStamp& stamp) {
  return fmt::format("{} {} {} {} {} {}", stamp.device, stamp.inode, stamp.size, stamp.modified,
                     stamp.changed, stamp.created);
}

// Returns whether the file's version can stand for its content. Some file systems count time in
// steps of two seconds, so a newer file could change unseen. One that keeps no time of creation may
// be a read-only image, in which another build has the same inode and times.
bool is_known_by_version(const Fd& file, const FileStamp& stamp) {
  return stamp.writers == Writers{} && !is_on_remote_mount(file) && stamp.created != 0 &&
         stamp.changed + 2 * kSecond < read_clock(CLOCK_REALTIME);
}

}  // namespace

// Throws if the parser cannot read the file. Device numbers last only until the next boot.
std::string CachedFile::find_digest(Parser& parser, FileId id, const FileStamp& stamp) {
  const auto hash = [&] {
    ParseReply reply = parser.call({ParseRequest::Kind::kDigest, id}, *handle_);
    if (!reply.error.empty()) throw Error(reply.error);
    return std::move(reply.digest);
  };
  if (!is_known_by_version(*handle_, stamp)) return hash();
  return cache_->get_for_this_boot(describe_version(stamp), hash,
                                   [&] { return stamp_of(*handle_).changed == stamp.changed; });
}

CacheFile CachedFile::open_entry(const std::string& suffix, Cache::Use use) const {
  return key_.empty() ? CacheFile() : cache_->open(key_ + suffix, use);
}

ParseReply CachedFile::load(Parser& parser, FileId id) try {
  const FileStamp stamp = stamp_of(*handle_);
  changed_ = stamp.changed;
  if (stamp.size >= kSmallestCachedBytes && stamp.size <= kLargestCachedBytes)
    key_ = fmt::format("{} {}", describe_writers(*handle_, stamp), find_digest(parser, id, stamp));
  CacheFile entry = open_entry("", Cache::Use::kAppend);
  ParseReply reply = parser.call({ParseRequest::Kind::kLoad, id}, [&] {
    return ParserInput{open_regular(*handle_), changed_, {duplicate(entry.fd), entry.name}};
  });
  cache_->close(std::move(entry), reply.cache_is_damaged || !reply.error.empty());
  return reply;
} catch (const Error& error) {
  return {.error = error.what()};
}

// A debug file is known by its version and not hashed, as it can be huge, and must have the
// binary's build id anyway. A restarted parser loads the file again, and may only read that entry,
// since a debug file can have other writers.
ParseReply CachedFile::name(Parser& parser, const ParseRequest& request,
                            const std::function<std::vector<Fd>()>& open_debug_files) {
  CacheFile names;
  ParseReply reply = parser.call(request, [&] {
    std::vector<Fd> debug_files = open_debug_files();
    std::string suffix = request.wants_lines ? " with lines" : " without lines";
    for (const Fd& file : debug_files) {
      const FileStamp stamp = stamp_of(file);
      suffix += fmt::format(", {} {}", describe_writers(file, stamp), describe_version(stamp));
    }
    CacheFile binary = open_entry("", Cache::Use::kRead);
    names = open_entry(suffix, Cache::Use::kAppend);
    return ParserInput{request.file_is_unchanged ? open_regular(*handle_) : Fd(),
                       changed_,
                       {std::move(binary.fd), binary.name},
                       {duplicate(names.fd), names.name},
                       std::move(debug_files)};
  });
  cache_->close(std::move(names), reply.cache_is_damaged || !reply.error.empty());
  return reply;
}

}  // namespace ocs

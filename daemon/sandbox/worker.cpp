#include "daemon/sandbox/worker.h"

#include <malloc.h>
#include <sys/stat.h>

#include <map>

#include "daemon/sandbox/digest.h"
#include "daemon/sandbox/messages.h"
#include "daemon/sandbox/parser_input.h"
#include "daemon/sandbox/sandbox.h"
#include "symbolizer/binary/namer.h"

namespace ocs {
namespace {

constexpr SandboxLimits kParserLimits{.more_bytes = rlim_t{1} << 30, .file_bytes = 128 << 20};

std::string digest_of(const Fd& file) {
  Digest digest;
  std::string piece(64 << 10, '\0');
  ssize_t size = 0;
  for (off_t offset = 0; (size = pread(file.get(), piece.data(), piece.size(), offset)) > 0;
       offset += size)
    digest.add({piece.data(), static_cast<std::size_t>(size)});
  if (size < 0) throw system_error("it cannot be read");
  return digest.finish();
}

// The key of an entry has the file's digest, so what was read after a write must not be stored.
CacheEntry open_entry(ParserInput::Entry entry, const Fd& file, std::uint64_t changed) {
  return {std::move(entry.fd), entry.name, [fd = file.get(), changed] {
            struct stat status {};
            return fstat(fd, &status) == 0 && nanoseconds(status.st_ctim) == changed;
          }};
}

Binary parse(const ParserInput& input, const CacheEntry& entry) {
  const ElfFile file(input.file.get());
  if (input.digest.empty()) return load_binary(file);
  std::vector<std::byte> copy = file.read_all();
  if (Digest().add(as_text(copy)).finish() != input.digest) entry.stop_storing();
  return load_binary(ElfFile(std::move(copy)));
}

struct ParsedFile {
  Fd fd;
  Binary binary;
  CacheEntry names{};
  Namer namer{};
};

class ParsedFiles {
 public:
  ParseReply answer(const ParseRequest& request, ParserInput input) {
    ParseReply reply;
    switch (request.kind) {
      case ParseRequest::Kind::kClassify:
        reply.info.kind = classify_binary(input.file.get());
        break;
      case ParseRequest::Kind::kDigest:
        reply.digest = digest_of(input.file);
        break;
      case ParseRequest::Kind::kLoad:
        reply = load(request.file, input);
        break;
      case ParseRequest::Kind::kName: {
        // A parser that has replaced another loads each file again when it is first asked about it.
        if (!files_.contains(request.file)) std::ignore = load(request.file, input);
        ParsedFile& file = files_.at(request.file);
        // Damage is reported once, as a sound entry may since have taken the damaged one's place.
        const bool was_damaged = file.names.is_damaged();
        reply.locations = name(request, file, input);
        reply.cache_is_damaged = !was_damaged && file.names.is_damaged();
        break;
      }
      case ParseRequest::Kind::kDrop:
        files_.erase(request.file);
    }
    return reply;
  }

 private:
  // The unwind table moves into the reply, as the parser keeps only what it needs to name frames.
  ParseReply load(FileId id, ParserInput& input) {
    const CacheEntry entry = open_entry(std::move(input.binary_entry), input.file, input.changed);
    Binary binary = entry.get("binary", [&] { return parse(input, entry); });
    ParseReply reply{.error = {}, .info = binary, .cache_is_damaged = entry.is_damaged()};
    binary.unwind_table = {};
    files_.emplace(id, ParsedFile{std::move(input.file), std::move(binary)});
    return reply;
  }

  static std::vector<Location> name(const ParseRequest& request, ParsedFile& file,
                                    ParserInput& input) {
    if (!file.namer) {
      file.names = open_entry(std::move(input.names_entry), file.fd, input.changed);
      file.namer =
          make_namer(file.binary, request.file_name, request.file_is_unchanged ? file.fd.get() : -1,
                     std::move(input.debug_files), request.wants_lines, file.names);
    }
    std::vector<Location> locations;
    locations.reserve(request.frames.size());
    for (const FrameKey& frame : request.frames) {
      const auto address = file.binary.address_of(frame.value, 1);
      locations.push_back(address ? file.namer(*address, frame.detail)
                                  : label(request.file_name, Role::kC));
    }
    return locations;
  }

  std::map<FileId, ParsedFile> files_;
};

}  // namespace

int run_parser() {
  enter_sandbox("ocsampled-parse", kParserLimits);
  Channel channel{Fd(STDIN_FILENO)};
  ParsedFiles files;
  while (true) {
    auto [request, input] = receive_request(channel);
    ParseReply reply;
    try {
      reply = files.answer(request, std::move(input));
    } catch (const Error& error) {
      reply.error = error.what();
    }
    send_message(channel, reply, kForever);
    reply = {};
    malloc_trim(0);
  }
}

}  // namespace ocs

#include "daemon/sandbox/worker.h"

#include <malloc.h>

#include <map>

#include "daemon/model/parse_messages.h"
#include "daemon/sandbox/digest.h"
#include "daemon/sandbox/messages.h"
#include "daemon/sandbox/sandbox.h"
#include "symbolizer/binary/namer.h"

namespace ocs {
namespace {

constexpr rlim_t kParserMemory = rlim_t{1} << 30;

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

struct ParsedFile {
  Fd fd;
  Binary binary;
  Namer namer{};
};

class ParsedFiles {
 public:
  ParseReply answer(const ParseRequest& request, std::vector<Fd> fds) {
    Fd file;
    if (request.has_file && !fds.empty()) {
      file = std::move(fds.front());
      fds.erase(fds.begin());
    }
    ParseReply reply;
    switch (request.kind) {
      case ParseRequest::Kind::kClassify:
        reply.info.kind = classify_binary(file.get());
        break;
      case ParseRequest::Kind::kDigest:
        reply.digest = digest_of(file);
        break;
      case ParseRequest::Kind::kLoadNames: {
        Binary binary = load_names(file.get(), request.functions, request.has_frame_tables);
        files_.emplace(request.file, ParsedFile{std::move(file), std::move(binary)});
        break;
      }
      case ParseRequest::Kind::kLoad:
        take_table(load(request.file, std::move(file)).binary, reply);
        break;
      case ParseRequest::Kind::kLoadCopy: {
        std::vector<std::byte> copy = ElfFile(file.get()).read_all();
        reply.digest = Digest().add(as_text(copy)).finish();
        Binary binary = load_binary(ElfFile(std::move(copy)));
        take_table(binary, reply);
        files_.emplace(request.file, ParsedFile{std::move(file), std::move(binary)});
        break;
      }
      case ParseRequest::Kind::kName:
        reply.locations = name(request, load(request.file, std::move(file)), std::move(fds));
        break;
      case ParseRequest::Kind::kDrop:
        files_.erase(request.file);
    }
    return reply;
  }

 private:
  // Moves the unwind table into the reply, as the parser keeps only what it needs to name frames.
  static void take_table(Binary& binary, ParseReply& reply) {
    std::vector<std::uint32_t> table = std::exchange(binary.unwind_table, {});
    reply.info = binary;
    reply.info.unwind_table = std::move(table);
    reply.functions = binary.functions;
  }

  // A parser that has replaced a crashed one loads each file again when it is first asked about it.
  ParsedFile& load(FileId id, Fd fd) {
    if (const auto known = files_.find(id); known != files_.end()) return known->second;
    Binary binary = load_binary(ElfFile(fd.get()));
    return files_.emplace(id, ParsedFile{std::move(fd), std::move(binary)}).first->second;
  }

  static std::vector<Location> name(const ParseRequest& request, ParsedFile& file,
                                    std::vector<Fd> debug_files) {
    if (!file.namer) {
      file.namer =
          make_namer(file.binary, request.file_name, request.file_is_unchanged ? file.fd.get() : -1,
                     std::move(debug_files), request.wants_lines);
    }
    std::vector<Location> locations;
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
  enter_sandbox("ocsampled-parse", kParserMemory);
  Channel channel{Fd(STDIN_FILENO)};
  ParsedFiles files;
  while (true) {
    const auto request = receive_message<ParseRequest>(channel, kForever);
    ParseReply reply;
    try {
      reply = files.answer(request, channel.take_fds());
    } catch (const Error& error) {
      reply.error = error.what();
    }
    send_message(channel, reply, kForever);
    reply = {};
    malloc_trim(0);
  }
}

}  // namespace ocs

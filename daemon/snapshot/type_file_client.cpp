#include "daemon/snapshot/type_file_client.h"

#include <sys/stat.h>

#include "daemon/model/type_file_messages.h"
#include "daemon/sandbox/messages.h"
#include "symbolizer/ocaml/marshal.h"

namespace ocs {
namespace {

constexpr Time kTypeFilePatience = 30 * kSecond;

class TypeFileClient {
 public:
  TypeFileClient(Fd socket, const heap::Program& program) : channel_(std::move(socket)) {
    for (const heap::Program::File& file : program.files) binaries_.push_back(file.path);
  }

  std::optional<heap::UnitFiles> find(const std::string& unit, std::uint32_t index,
                                      const std::vector<std::string>& load_path) {
    const auto reply =
        ask<UnitFilesReply>(UnitFilesRequest{unit, index, std::exchange(binaries_, {}), load_path});
    std::vector<Fd> fds = channel_.take_fds();
    if (reply.stem.empty()) return std::nullopt;
    fds.resize(2);
    heap::UnitFiles files{reply.stem, reply.is_near, reply.cmx_digest};
    if (reply.has_cmi) read(fds[0], files.cmi, files);
    if (reply.has_cmt) read(fds[reply.has_cmi ? 1 : 0], files.cmt, files);
    return files;
  }

  heap::SourceTimes find_source(const cmt::Implementation& read) {
    const auto [same, other] =
        ask<SourceReply>(SourceRequest{read.source, read.build_directory, read.source_digest});
    if (has_failed_) throw Error("its source could not be checked in time");
    return {same, other};
  }

 private:
  template <typename Reply>
  Reply ask(TypeFileRequest request) try {
    if (has_failed_) return {};
    send_message(channel_, request, now() + kTypeFilePatience);
    return receive_message<Reply>(channel_, now() + kTypeFilePatience);
  } catch (const Error&) {
    has_failed_ = true;
    return {};
  }

  static void read(const Fd& file, std::vector<std::byte>& bytes, heap::UnitFiles& files) {
    struct stat status {};
    if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return;
    files.cmt_unix_ns = nanoseconds(status.st_mtim);
    files.is_too_large = static_cast<std::uint64_t>(status.st_size) > ocaml::kMaxMarshalledBytes;
    if (files.is_too_large) return;
    bytes.resize(static_cast<std::size_t>(status.st_size));
    bytes.resize(static_cast<std::size_t>(
        std::max<ssize_t>(pread(file.get(), bytes.data(), bytes.size(), 0), 0)));
  }

  Channel channel_;
  bool has_failed_ = false;
  std::vector<std::string> binaries_;
};

}  // namespace

heap::TypeFiles ask_for_type_files(Fd socket, const heap::Program& program) {
  const auto client = std::make_shared<TypeFileClient>(std::move(socket), program);
  return {[client](const auto&... arguments) { return client->find(arguments...); },
          [client](const cmt::Implementation& read) { return client->find_source(read); }};
}

}  // namespace ocs

#include "symbolizer/io/input_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <iconv.h>
#include <sys/stat.h>
#include <zlib.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "symbolizer/base/fd.h"
#include "symbolizer/base/text.h"

namespace ocs {
namespace {

Error too_large(std::size_t max_bytes) {
  return Error(fmt::format("it is too large: the limit is {} MiB, uncompressed", max_bytes >> 20));
}

// Returns the text of a file as UTF-8, without its byte order mark.
std::string to_utf8(std::string bytes) {
  if (bytes.starts_with("\ufeff")) bytes.erase(0, 3);
  if (!starts_with_any(bytes, {"\xff\xfe", "\xfe\xff"})) return bytes;
  const std::unique_ptr<void, decltype(&iconv_close)> converter(iconv_open("UTF-8", "UTF-16"),
                                                                iconv_close);
  std::string text(bytes.size() / 2 * 3, '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  if (iconv(converter.get(), &from, &unread, &to, &room) != 0)
    throw Error("it starts as UTF-16, but cannot be read as that", "save it as UTF-8");
  text.resize(text.size() - room);
  return text;
}

}  // namespace

std::string read_text(const std::string& path, std::size_t max_bytes) {
  const Fd fd(open(path == "-" ? "/dev/stdin" : path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  const auto failure = [](int code) {
    return Error(std::generic_category().message(code), "check the file's name and permissions");
  };
  if (!fd || fstat(fd.get(), &status) != 0) throw failure(errno);
  if (static_cast<std::uint64_t>(status.st_size) > max_bytes) throw too_large(max_bytes);

  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzdopen(dup(fd.get()), "rb"), gzclose);
  if (!file) throw failure(errno);
  std::string text;
  std::vector<char> piece(1 << 18);
  for (std::size_t size = 0; (size = gzfread(piece.data(), 1, piece.size(), file.get())) > 0;) {
    if (text.size() + size > max_bytes) throw too_large(max_bytes);
    text.append(piece.data(), size);
  }
  int code = Z_OK;
  gzerror(file.get(), &code);
  if (code == Z_ERRNO) throw failure(errno);
  if (code != Z_OK) {
    throw Error(code == Z_BUF_ERROR ? "it is truncated: its gzip data ends early"
                                    : "its gzip data is corrupt",
                "copy or make the file again");
  }
  return to_utf8(std::move(text));
}

Error cannot_read(const std::string& path, const Error& cause, const char* hint) {
  return Error(fmt::format("cannot read {}: {}", path, cause.what()),
               cause.hint().empty() ? hint : cause.hint());
}

}  // namespace ocs

#include "symbolizer/io/input_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <zlib.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "symbolizer/base/fd.h"

namespace ocs {
namespace {

Error too_large(std::size_t max_bytes) {
  return Error(fmt::format("it is too large: the limit is {} MiB, uncompressed", max_bytes >> 20));
}

// Converts text to UTF-8 from the encoding that its byte order mark gives, if it has one.
std::string to_utf8(std::string bytes) {
  const auto size = static_cast<std::int32_t>(bytes.size());
  std::int32_t mark = 0;
  UErrorCode status = U_ZERO_ERROR;
  const char* encoding = ucnv_detectUnicodeSignature(bytes.data(), size, &mark, &status);
  if (encoding == nullptr) return bytes;
  std::string text;
  return icu::UnicodeString(bytes.data() + mark, size - mark, encoding).toUTF8String(text);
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

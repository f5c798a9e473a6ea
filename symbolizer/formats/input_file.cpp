#include "symbolizer/formats/input_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <iconv.h>
#include <sys/stat.h>
#include <zlib.h>

#include <memory>
#include <vector>

#include "symbolizer/base/fd.h"

namespace ocs {
namespace {

Error too_large(std::size_t max_bytes) {
  return Error(fmt::format("it is too large: the limit is {} MiB, uncompressed", max_bytes >> 20));
}

std::string from_utf16(std::string text) {
  const std::unique_ptr<void, decltype(&iconv_close)> converter(iconv_open("UTF-8", "UTF-16"),
                                                                iconv_close);
  std::string result(text.size() * 3 / 2, '\0');
  char* in = text.data();
  char* out = result.data();
  std::size_t in_left = text.size();
  std::size_t out_left = result.size();
  iconv(converter.get(), &in, &in_left, &out, &out_left);
  if (in_left != 0) throw Error("it starts as UTF-16 and does not go on so", "save it as UTF-8");
  result.resize(result.size() - out_left);
  return result;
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

  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    return from_utf16(std::move(text));
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

Error cannot_read(const std::string& path, const Error& cause, const char* hint) {
  return Error(fmt::format("cannot read {}: {}", path, cause.what()),
               cause.hint().empty() ? hint : cause.hint());
}

}  // namespace ocs

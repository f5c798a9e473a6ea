#include "symbolizer/base/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <memory>

#include "symbolizer/base/bytes.h"

namespace ocs {
namespace {

constexpr int kGzipWindowBits = 15 + 16;

// Runs zlib's `deflate` or `inflate` over all of `input`, with at most `room` bytes of output.
std::string run(z_stream& stream, int (*step)(z_streamp, int), std::string_view input,
                std::size_t room) {
  if (std::max(input.size(), room) > UINT32_MAX) throw Error("there is too much data to compress");
  std::string output(room, '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = static_cast<uInt>(input.size());
  stream.next_out = reinterpret_cast<Bytef*>(output.data());
  stream.avail_out = static_cast<uInt>(room);
  if (step(&stream, Z_FINISH) != Z_STREAM_END) throw Error("compressed data is damaged");
  output.resize(stream.total_out);
  return output;
}

}  // namespace

std::string gzip(std::string_view data) {
  z_stream stream{};
  deflateInit2(&stream, 3, Z_DEFLATED, kGzipWindowBits, 8, Z_DEFAULT_STRATEGY);
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> guard(&stream, deflateEnd);
  return run(stream, deflate, data, deflateBound(&stream, data.size()));
}

std::string gunzip(std::string_view data, std::size_t max_bytes) {
  const auto trailer = std::as_bytes(std::span(data)).last(std::min<std::size_t>(data.size(), 4));
  const std::size_t size = ByteReader(trailer).read<std::uint32_t>();
  z_stream stream{};
  inflateInit2(&stream, kGzipWindowBits);
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> guard(&stream, inflateEnd);
  return run(stream, inflate, data, std::min(size, max_bytes));
}

}  // namespace ocs

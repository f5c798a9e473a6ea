#include "symbolizer/base/gzip.h"

#include <libdeflate.h>

#include <memory>

#include "symbolizer/base/bytes.h"

namespace ocs {

std::string gzip(std::string_view data, int level) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(level), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  std::string output(libdeflate_gzip_compress_bound(compressor.get(), data.size()), '\0');
  output.resize(libdeflate_gzip_compress(compressor.get(), data.data(), data.size(), output.data(),
                                         output.size()));
  return output;
}

std::string gunzip(std::string_view data, std::size_t max_bytes) {
  const auto trailer = std::as_bytes(std::span(data)).last(std::min<std::size_t>(data.size(), 4));
  std::string output(std::min<std::size_t>(ByteReader(trailer).read<std::uint32_t>(), max_bytes),
                     '\0');
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)>
      decompressor(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  if (libdeflate_gzip_decompress(decompressor.get(), data.data(), data.size(), output.data(),
                                 output.size(), nullptr) != LIBDEFLATE_SUCCESS)
    throw Error("compressed data is damaged");
  return output;
}

}  // namespace ocs

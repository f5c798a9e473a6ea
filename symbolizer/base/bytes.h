// Bytes and addresses, and the bounds-checked reader for all untrusted bytes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

#include "symbolizer/base/error.h"

namespace ocs {

using Bytes = std::span<const std::byte>;

// An address as the linker assigned it, before any load bias.
using Address = std::uint64_t;

struct AddressRange {
  Address start = 0;
  Address end = 0;

  [[nodiscard]] bool contains(Address address) const { return start <= address && address < end; }
  [[nodiscard]] std::uint64_t size() const { return end - start; }
};

[[nodiscard]] inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// `ByteReader` consumes a span of bytes in order, and throws an `Error` on a read past its end.
class ByteReader {
 public:
  explicit ByteReader(Bytes bytes, Address address = 0) : bytes_(bytes), address_(address) {}

  [[nodiscard]] Address address() const { return address_; }
  [[nodiscard]] std::size_t remaining() const { return bytes_.size(); }

  Bytes take(std::uint64_t size) {
    if (size > bytes_.size()) throw Error("a record runs past the end of its data");
    const Bytes taken = bytes_.first(size);
    bytes_ = bytes_.subspan(size);
    address_ += size;
    return taken;
  }

  template <typename T>
  T read() {
    static_assert(std::is_trivially_copyable_v<T>);
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  // Reads a zero-terminated string, and consumes the terminator.
  std::string_view read_string() {
    const std::string_view text =
        as_text(take(std::min(as_text(bytes_).find('\0'), bytes_.size())));
    take(1);
    return text;
  }

  ByteReader& skip(std::uint64_t size) {
    take(size);
    return *this;
  }

  void align(std::uint64_t alignment) { take(-address_ % alignment); }

 private:
  Bytes bytes_;
  Address address_;
};

}  // namespace ocs

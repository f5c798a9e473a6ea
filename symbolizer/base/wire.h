// A binary encoding for the cache, and for messages between processes of the same executable.
// Numbers are written as they are in memory. A struct lists its fields in a `transfer` overload,
// which serves both the writer and the reader.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "symbolizer/base/bytes.h"
#include "symbolizer/base/error.h"

namespace ocs {

template <typename T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;
template <typename T>
concept Sequence = requires(T& sequence) {
  sequence.resize(0);
};

void transfer(auto& wire, AddressRange& m) { wire(m.start, m.end); }

template <typename T>
void transfer(auto& wire, std::optional<T>& value) {
  bool is_present = value.has_value();
  wire(is_present);
  if (is_present) wire(value ? *value : value.emplace());
}

template <std::size_t kIndex = 0, typename... Ts>
void transfer(auto& wire, std::variant<Ts...>& value) {
  bool is_chosen = value.index() == kIndex;
  wire(is_chosen);
  if (is_chosen) {
    wire(value.index() == kIndex ? std::get<kIndex>(value) : value.template emplace<kIndex>());
  } else if constexpr (kIndex + 1 < sizeof...(Ts)) {
    transfer<kIndex + 1>(wire, value);
  }
}

struct WireWriter {
  std::string bytes;
  std::vector<Bytes> arrays;  // cache_entry.h explains `arrays`, which a message does not have.

  void operator()(auto&... fields) { (write(fields), ...); }

  template <typename T>
  void write(T& field) {
    if constexpr (Number<T>) {
      bytes += as_text(std::as_bytes(std::span(&field, 1)));
    } else if constexpr (Sequence<T> || std::is_same_v<T, std::string_view>) {
      std::uint64_t size = field.size();
      write(size);
      if constexpr (Number<typename T::value_type>) {
        bytes += as_text(std::as_bytes(std::span(field)));
      } else {
        for (auto& item : field) write(item);
      }
    } else {
      transfer(*this, field);
    }
  }
};

struct WireReader {
  ByteReader reader;
  ByteReader arrays{Bytes()};
  std::shared_ptr<const void> owner{};  // `owner` keeps the bytes of `arrays` valid.

  void operator()(auto&... fields) { (read(fields), ...); }

  template <typename T>
  void read(T& field) {
    if constexpr (std::is_same_v<T, bool>) {
      field = reader.read<std::uint8_t>() != 0;
    } else if constexpr (Number<T>) {
      field = reader.read<T>();
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      field = as_text(reader.take(reader.read<std::uint64_t>()));
    } else if constexpr (requires { requires Sequence<T> && Number<typename T::value_type>; }) {
      const std::uint64_t count = std::min(reader.read<std::uint64_t>(), std::uint64_t{UINT32_MAX});
      const Bytes items = reader.take(count * sizeof(typename T::value_type));
      field.resize(count);
      std::ranges::copy(items, std::as_writable_bytes(std::span(field)).begin());
    } else if constexpr (Sequence<T>) {
      // The sequence grows item by item, so a forged length cannot force a huge allocation.
      for (auto size = reader.read<std::uint64_t>(); size > 0; size--) {
        field.push_back({});
        read(field.back());
      }
    } else {
      transfer(*this, field);
    }
  }
};

template <typename Message>
[[nodiscard]] std::string encode_message(Message& message) {
  WireWriter writer;
  writer(message);
  return std::move(writer.bytes);
}

template <typename Message>
[[nodiscard]] Message decode_message(std::string_view bytes) {
  Message message{};
  WireReader{ByteReader(std::as_bytes(std::span(bytes)))}(message);
  return message;
}

}  // namespace ocs

// A binary encoding for the cache, and for messages between processes of the same executable.
// Numbers are written as they are in memory. A struct lists its fields in a `transfer` overload,
// which serves both the writer and the reader. A SharedArray is aligned, so that neither has to
// copy it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "symbolizer/base/bytes.h"
#include "symbolizer/base/error.h"
#include "symbolizer/base/shared_array.h"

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
  // The items of each SharedArray, with the place in `bytes` before which they belong.
  std::vector<std::pair<std::size_t, Bytes>> arrays;
  std::size_t array_bytes = 0;

  [[nodiscard]] std::size_t size() const { return bytes.size() + array_bytes; }
  void align() { bytes.append(-size() % sizeof(Address), '\0'); }

  // Returns all that has been written, in order. It refers to the writer and to the arrays.
  [[nodiscard]] std::vector<Bytes> pieces() const {
    const Bytes fields = std::as_bytes(std::span(bytes));
    std::vector<Bytes> all;
    std::size_t done = 0;
    for (const auto& [place, items] : arrays) {
      all.insert(all.end(), {fields.subspan(done, place - done), items});
      done = place;
    }
    all.push_back(fields.subspan(done));
    return all;
  }

  template <typename T>
  void write(SharedArray<T>& array) {
    std::uint64_t count = array.size();
    write(count);
    align();
    arrays.emplace_back(bytes.size(), array.bytes());
    array_bytes += array.bytes().size();
  }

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
  // `owner` keeps the bytes valid for the SharedArrays that are read. They must start on a word.
  std::shared_ptr<const void> owner{};

  template <typename T>
  void read(SharedArray<T>& array) {
    const std::uint64_t count = std::min(reader.read<std::uint64_t>(), std::uint64_t{UINT32_MAX});
    reader.align(sizeof(Address));
    array = {{reinterpret_cast<const T*>(reader.take(count * sizeof(T)).data()), count}, owner};
  }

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
  std::string bytes;
  for (const Bytes piece : writer.pieces()) bytes += as_text(piece);
  return bytes;
}

template <typename Message>
[[nodiscard]] Message decode_message(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  Message message{};
  WireReader{ByteReader(std::as_bytes(std::span(*owner))), owner}(message);
  return message;
}

}  // namespace ocs

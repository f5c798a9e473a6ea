// What passes between ocsampled and its parser process. Both are the same executable, so numbers go
// as they are in memory. Each `transfer` lists a message's fields for both directions.
#pragma once

#include "daemon/system/channel.h"
#include "symbolizer/binary.h"
#include "symbolizer/names/location.h"

namespace ocs {

enum class FileId : std::uint32_t {};

// An offset to be named may also say which word of an allocation its instruction wrote. In the rare
// file with code beyond 64 MiB, that code goes without.
constexpr unsigned kWordShift = 26;
constexpr std::uint64_t kHasWord = std::uint64_t{1} << 35;
// No allocation has this many words, so these stand for the collector's phase at a timer's sample.
constexpr std::uint32_t kWhileMarking = 510;
constexpr std::uint32_t kWhileSweeping = 511;

[[nodiscard]] constexpr std::uint64_t with_word(std::uint64_t offset, std::uint32_t word) {
  return offset >> kWordShift != 0 ? offset
                                   : kHasWord | std::uint64_t{word % 512} << kWordShift | offset;
}

[[nodiscard]] constexpr std::pair<std::uint64_t, std::optional<std::uint32_t>> split_word(
    std::uint64_t offset) {
  if (offset < kHasWord) return {offset, std::nullopt};
  return {offset % (1U << kWordShift), static_cast<std::uint32_t>(offset >> kWordShift) % 512};
}

struct ParseRequest {
  enum class Kind : std::uint32_t { kClassify, kLoad, kName, kDrop } kind{};
  FileId file{};
  // Which descriptors come with it, in this order.
  bool has_file = false;
  bool has_debug_file = false;
  // kName
  bool file_is_unchanged = false;
  bool wants_lines = true;
  std::string file_name{};
  std::vector<std::uint64_t> offsets{};
};

struct ParseReply {
  std::string error;
  Outline outline;
  std::vector<Location> locations;
};

void transfer(auto& wire, ParseRequest& m) {
  wire(m.kind, m.file, m.has_file, m.has_debug_file, m.file_is_unchanged, m.wants_lines,
       m.file_name, m.offsets);
}
void transfer(auto& wire, ParseReply& m) { wire(m.error, m.outline, m.locations); }
void transfer(auto& wire, Outline& m) {
  wire(m.kind, m.ocaml_version, m.build_id, m.runtime, m.segments, m.code, m.unwind_table,
       m.warning, m.name_bytes);
}
void transfer(auto& wire, ocaml::RuntimeSymbols& m) {
  wire(m.allocate_major, m.after_collection, m.allocated_words, m.minor_collections,
       m.major_collections, m.gc_phase, m.compiled_code);
}
void transfer(auto& wire, Segment& m) { wire(m.range, m.offset, m.executable); }
void transfer(auto& wire, AddressRange& m) { wire(m.start, m.end); }
void transfer(auto& wire, Location& m) {
  wire(m.frames, m.role, m.observed, m.function, m.address);
}
void transfer(auto& wire, SourceFrame& m) { wire(m.function, m.file, m.line, m.column); }

template <typename T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;
template <typename T>
concept Sequence = requires(T& sequence) {
  sequence.resize(0);
};

struct WireWriter {
  std::string bytes;

  void operator()(auto&... fields) { (write(fields), ...); }

  template <typename T>
  void write(T& field) {
    if constexpr (Number<T>) {
      bytes += as_text(std::as_bytes(std::span(&field, 1)));
    } else if constexpr (Sequence<T>) {
      std::uint64_t size = field.size();
      write(size);
      for (auto& item : field) write(item);
    } else {
      transfer(*this, field);
    }
  }
};

struct WireReader {
  ByteReader reader;

  void operator()(auto&... fields) { (read(fields), ...); }

  template <typename T>
  void read(T& field) {
    if constexpr (std::is_same_v<T, bool>) {
      field = reader.read<std::uint8_t>() != 0;
    } else if constexpr (Number<T>) {
      field = reader.read<T>();
    } else if constexpr (Sequence<T>) {
      // It grows as its items come, so a false size costs nothing.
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
void send_message(const Channel& channel, Message& message, Time deadline,
                  std::span<const int> fds = {}) {
  WireWriter wire{std::string(sizeof(std::uint64_t), '\0')};
  wire(message);
  const std::uint64_t size = wire.bytes.size() - sizeof size;
  std::memcpy(wire.bytes.data(), &size, sizeof size);
  channel.send(wire.bytes, deadline, fds);
}

template <typename Message>
[[nodiscard]] Message receive_message(Channel& channel, Time deadline) {
  constexpr std::uint64_t kMaxBytes = 64 << 20;
  const std::string prefix = channel.receive(sizeof(std::uint64_t), deadline);
  const auto size = ByteReader(std::as_bytes(std::span(prefix))).read<std::uint64_t>();
  if (size > kMaxBytes) throw Error("it sent too much");
  const std::string bytes = channel.receive(size, deadline);
  Message message;
  WireReader{ByteReader(std::as_bytes(std::span(bytes)))}(message);
  return message;
}

}  // namespace ocs

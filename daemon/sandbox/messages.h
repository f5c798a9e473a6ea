// What passes between ocsampled and its parser process. Both are the same executable, so numbers go
// as they are in memory. Each `transfer` lists a message's fields for both directions.
#pragma once

#include "daemon/linux/channel.h"
#include "daemon/model/frame_key.h"
#include "symbolizer/binary/binary.h"
#include "symbolizer/model/location.h"

namespace ocs {

struct ParseRequest {
  enum class Kind : std::uint32_t {
    kClassify,
    kDigest,
    kLoad,
    kLoadCopy,   // A kLoad of a private copy of the file, whose digest comes with the reply.
    kLoadNames,  // A kLoad for which the cache has the reply, so that only naming needs the file.
    kName,
    kDrop,
  } kind{};
  FileId file{};
  // If so, it is the first descriptor that comes with the request. The rest may be its debug file.
  bool has_file = false;
  // These two are for kLoadNames.
  std::vector<AddressRange> functions{};
  bool has_frame_tables = false;
  // The rest are for kName.
  bool file_is_unchanged = false;
  bool wants_lines = true;
  std::string file_name{};
  std::vector<std::uint64_t> offsets{};
};

struct ParseReply {
  std::string error;
  UnwindInfo info;
  std::vector<Location> locations;
  std::vector<AddressRange> functions{};  // They come with the info, for the cache.
  std::string digest{};
};

void transfer(auto& wire, ParseRequest& m) {
  wire(m.kind, m.file, m.has_file, m.functions, m.has_frame_tables, m.file_is_unchanged,
       m.wants_lines, m.file_name, m.offsets);
}
void transfer(auto& wire, ParseReply& m) {
  wire(m.error, m.info, m.locations, m.functions, m.digest);
}
void transfer(auto& wire, UnwindInfo& m) {
  wire(m.kind, m.ocaml_version, m.build_id, m.debug_link.name, m.debug_link.checksum, m.runtime,
       m.segments, m.code, m.unwind_table, m.warning, m.name_bytes);
}
void transfer(auto& wire, ocaml::RuntimeSymbols& m) {
  wire(m.allocate_major, m.after_collection, m.allocated_words, m.minor_collections,
       m.major_collections, m.after_marking, m.compactions, m.colours, m.phase, m.major_return,
       m.samples_phase, m.compiled_code);
}
void transfer(auto& wire, Segment& m) { wire(m.range, m.offset, m.executable); }
void transfer(auto& wire, AddressRange& m) { wire(m.start, m.end); }
void transfer(auto& wire, Location& m) {
  wire(m.frames, m.role, m.named, m.observed, m.function, m.address);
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

  void operator()(auto&... fields) { (read(fields), ...); }

  template <typename T>
  void read(T& field) {
    if constexpr (std::is_same_v<T, bool>) {
      field = reader.read<std::uint8_t>() != 0;
    } else if constexpr (Number<T>) {
      field = reader.read<T>();
    } else if constexpr (requires { requires Sequence<T> && Number<typename T::value_type>; }) {
      const std::uint64_t count = std::min(reader.read<std::uint64_t>(), std::uint64_t{UINT32_MAX});
      const Bytes items = reader.take(count * sizeof(typename T::value_type));
      field.resize(count);
      std::ranges::copy(items, std::as_writable_bytes(std::span(field)).begin());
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
  WireWriter body;
  body(message);
  const std::uint64_t size = body.bytes.size();
  channel.send(body.bytes.insert(0, as_text(std::as_bytes(std::span(&size, 1)))), deadline, fds);
}

template <typename Message>
[[nodiscard]] Message decode_message(std::string_view bytes) {
  Message message{};
  WireReader{ByteReader(std::as_bytes(std::span(bytes)))}(message);
  return message;
}

template <typename Message>
[[nodiscard]] Message receive_message(Channel& channel, Time deadline) {
  const auto size = decode_message<std::uint64_t>(channel.receive(sizeof(std::uint64_t), deadline));
  if (size > 64 << 20) throw Error("it sent too much");
  return decode_message<Message>(channel.receive(size, deadline));
}

}  // namespace ocs

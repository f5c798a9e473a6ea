// Streams JSON to a file. A profile's columns have millions of numbers, which as a document in
// memory would take 16 bytes each and most of the writing time.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "symbolizer/io/output_file.h"

namespace ocs {

class JsonStream {
 public:
  explicit JsonStream(const Sink& sink) : sink_(sink) {}

  JsonStream& key(std::string_view name);
  void open(char bracket);
  void close(char bracket);

  void value(const nlohmann::json& document);
  void value(std::int64_t number);
  void value(std::optional<std::int64_t> number);
  void literal(std::string_view json);
  // Writes `time`, which is in microseconds, as a decimal number of milliseconds.
  void microseconds(std::uint64_t time);

  // Adds the members of `object` to the JSON object that is being written.
  void members(const nlohmann::json& object);

  // Writes the member `name`: an array of what `write` emits for each of `rows`.
  template <typename Rows, typename Write>
  void column(std::string_view name, const Rows& rows, Write write) {
    key(name).open('[');
    for (const auto& row : rows) write(row);
    close(']');
  }

  void flush();

 private:
  const Sink& sink_;
  std::string buffer_;
  bool needs_comma_ = false;
};

}  // namespace ocs

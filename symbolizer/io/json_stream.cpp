#include "symbolizer/io/json_stream.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace ocs {

void JsonStream::literal(std::string_view json) {
  if (needs_comma_) buffer_ += ',';
  buffer_ += json;
  needs_comma_ = true;
  if (buffer_.size() >= 64 << 10) flush();
}

JsonStream& JsonStream::key(std::string_view name) {
  value(nlohmann::json(name));
  buffer_ += ':';
  needs_comma_ = false;
  return *this;
}

void JsonStream::open(char bracket) {
  literal({&bracket, 1});
  needs_comma_ = false;
}

void JsonStream::close(char bracket) {
  buffer_ += bracket;
  needs_comma_ = true;
}

void JsonStream::value(const nlohmann::json& document) {
  literal(document.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

void JsonStream::value(std::int64_t number) {
  const fmt::format_int digits(number);
  literal({digits.data(), digits.size()});
}

void JsonStream::value(std::optional<std::int64_t> number) {
  if (number) {
    value(*number);
  } else {
    literal("null");
  }
}

void JsonStream::microseconds(std::uint64_t time) {
  literal(fmt::format("{}.{:03}", time / 1000, time % 1000));
}

void JsonStream::members(const nlohmann::json& object) {
  for (const auto& member : object.items()) key(member.key()).value(member.value());
}

void JsonStream::flush() {
  sink_(buffer_);
  buffer_.clear();
}

}  // namespace ocs

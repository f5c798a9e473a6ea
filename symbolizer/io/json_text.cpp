#include "symbolizer/io/json_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "symbolizer/base/text.h"
#include "symbolizer/io/json_builder.h"

namespace ocs {
namespace {

std::ptrdiff_t line_at(std::string_view text, std::size_t offset) {
  return 1 + std::ranges::count(text.substr(0, offset), '\n');
}

// Returns the last index of the JSON string or comment that starts at `at`, or `at` if none does.
std::size_t skip_text(std::string_view text, std::size_t at) {
  if (text[at] == '"') {
    for (at++; at < text.size() && text[at] != '"';) at += text[at] == '\\' ? 2U : 1U;
    return at;
  }
  if (text[at] != '/') return at;
  return std::min(text.find(text.substr(at, 2) == "//" ? "\n" : "*/", at + 2), text.size() - 1) +
         (text.substr(at, 2) == "//" ? 0 : 1);
}

// The text of a JSON document with its long arrays of indexes emptied, and their cells.
struct SplitJson {
  std::string rest;  // `rest` is empty if nothing was taken out.
  std::map<std::size_t, IndexArray> arrays;
};

// Checks the limits on nesting in the same pass.
SplitJson take_index_arrays(std::string_view text) {
  // A JSON array or object takes some 50 bytes of memory, for as few as two of text.
  constexpr std::size_t kMaxContainers = 4'000'000;
  SplitJson split;
  std::size_t containers = 0;
  std::size_t arrays = 0;
  std::size_t copied = 0;
  std::size_t next_close = 0;
  std::int64_t depth = 0;
  for (std::size_t at = 0; at < text.size(); at = skip_text(text, at) + 1) {
    if (text[at] == ']' || text[at] == '}') depth--;
    if (text[at] != '[' && text[at] != '{') continue;
    if (++containers > kMaxContainers)
      throw Error("it is too large: the limit is 4 million arrays and objects");
    if (++depth > kMaxJsonNesting) {
      throw Error(fmt::format("line {}: its nesting is too deep: the limit is {} levels",
                              line_at(text, at), kMaxJsonNesting));
    }
    if (text[at] != '[') continue;
    const std::size_t number = arrays++;
    // An array inside one that has been tried is left alone, so that no text is searched twice.
    if (at < next_close) continue;
    next_close = std::min(text.find(']', at), text.size());
    IndexArray cells = read_index_array(text.substr(at + 1, next_close - at - 1));
    if (cells.empty()) continue;
    split.arrays[number] = std::move(cells);
    split.rest += text.substr(copied, at + 1 - copied);
    copied = next_close;
    at = next_close - 1;
  }
  if (copied != 0) split.rest += text.substr(copied);
  return split;
}

// Returns JSON text with each invalid or unprintable non-ASCII byte escaped as \xNN, or an empty
// string if there is no such byte.
std::string escape_stray_bytes(std::string_view text) {
  std::string escaped;
  std::size_t copied = 0;
  for (std::size_t at = 0; at < text.size(); at++) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if (byte < 0x80) continue;
    if (const std::size_t length = printable_length(text.substr(at))) {
      at += length - 1;
    } else {
      escaped += fmt::format("{}\\\\x{:02x}", text.substr(copied, at - copied), byte);
      copied = at + 1;
    }
  }
  return copied == 0 ? escaped : escaped.append(text.substr(copied));
}

}  // namespace

Json parse_json(std::string_view text, const JsonTables& tables) {
  SplitJson split = take_index_arrays(text);
  if (!split.rest.empty()) text = split.rest;
  const std::string escaped = escape_stray_bytes(text);
  if (!escaped.empty()) text = escaped;
  try {
    Json document;
    JsonBuilder builder(document, tables, std::move(split.arrays));
    Json::sax_parse(text, &builder, Json::input_format_t::json, true, true);
    return document;
  } catch (const Json::parse_error& error) {
    const auto line = line_at(text, error.byte - 1);
    if (error.byte > text.size())
      throw Error(fmt::format("line {}: it is truncated: its JSON ends early", line));
    const std::string_view message = error.what();
    throw Error(fmt::format("line {}: it is not valid JSON: {:.200}", line,
                            message.substr(message.find(": ") + 2)));
  } catch (const Json::out_of_range&) {
    throw Error("it has a number that is too large");
  }
}

JsonObject::JsonObject(const Json& object, std::string_view text) : object_(object), text_(text) {
  if (!object.is_object())
    throw Error(fmt::format("expected an object in braces, not {:.40}", object.dump()));
}

Error JsonObject::error(const std::string& key, std::string_view problem) const {
  // The JSON parser keeps no positions, so search the text for the key. Of several members with
  // that name, take the one with the same value.
  const std::string quoted = Json(key).dump();
  const std::string value = object_.contains(key) ? object_[key].dump() : "";
  std::size_t found = text_.find(quoted);
  for (std::size_t at = found; at != std::string_view::npos; at = text_.find(quoted, at + 1)) {
    const std::size_t after = text_.find_first_not_of(": \t\r\n", at + quoted.size());
    if (text_.substr(std::min(after, text_.size())).starts_with(value)) {
      found = at;
      break;
    }
  }
  const bool placed = found != std::string_view::npos && !value.empty();
  return Error(fmt::format("{}{} {}", placed ? fmt::format("line {}: ", line_at(text_, found)) : "",
                           quoted, problem));
}

bool JsonObject::has(const std::string& key) {
  asked_.insert(key);
  return object_.contains(key);
}

const Json& JsonObject::get(const std::string& key, bool (Json::*is_right)() const,
                            std::string_view wanted) {
  if (!has(key)) throw error(key, "is missing");
  if (!(object_[key].*is_right)()) throw error(key, fmt::format("must be {}", wanted));
  return object_[key];
}

std::string JsonObject::string(const std::string& key) {
  return get(key, &Json::is_string, "a string");
}

double JsonObject::number(const std::string& key, double low, double high) {
  const std::string wanted = fmt::format("a number from {} to {}", low, high);
  const double value = get(key, &Json::is_number, wanted);
  if (value < low || value > high) throw error(key, "must be " + wanted);
  return value;
}

std::uint32_t JsonObject::integer(const std::string& key, std::uint32_t low, std::uint32_t high) {
  const double value = number(key, low, high);
  if (value != std::floor(value)) throw error(key, "must be a whole number");
  return static_cast<std::uint32_t>(value);
}

const Json& JsonObject::array(const std::string& key) {
  static const Json kEmpty = Json::array();
  return has(key) ? get(key, &Json::is_array, "a list in square brackets") : kEmpty;
}

std::vector<std::string> JsonObject::strings(const std::string& key) {
  const Json& list = array(key);
  if (!std::all_of(list.begin(), list.end(), [](const Json& item) { return item.is_string(); }))
    throw error(key, "must be a list of strings");
  return list;
}

bool JsonObject::flag(const std::string& key) {
  return has(key) && get(key, &Json::is_boolean, "true or false").get<bool>();
}

void JsonObject::refuse_others() const {
  for (const auto& member : object_.items()) {
    if (!asked_.contains(member.key()) && member.key() != "$schema")
      throw error(member.key(), fmt::format("is not one of: {}", fmt::join(asked_, ", ")));
  }
}

}  // namespace ocs

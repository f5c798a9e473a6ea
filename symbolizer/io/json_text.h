// Parses and validates untrusted JSON. Errors call the text "it", for the caller to name.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "symbolizer/base/error.h"

namespace ocs {

using Json = nlohmann::json;

constexpr int kMaxJsonNesting = 64;

// The names of the JSON members that may have millions of values, and are exempt from the limit.
struct JsonTables {
  std::span<const std::string_view> large{};
  // The arrays in the member `packed` are stored compactly, for `PackedIndexes` to read.
  std::string_view packed{};
};

// Parses JSON that may have comments. A byte that is not UTF-8 becomes the text \xNN.
[[nodiscard]] Json parse_json(std::string_view text, const JsonTables& tables = {});

// Reads the members of an untrusted JSON object, and checks their types. An error names the member,
// and its line in `text`.
class JsonObject {
 public:
  JsonObject(const Json& object, std::string_view text);

  [[nodiscard]] bool has(const std::string& key);
  [[nodiscard]] std::string string(const std::string& key);
  [[nodiscard]] double number(const std::string& key, double low, double high);
  [[nodiscard]] std::uint32_t integer(const std::string& key, std::uint32_t low,
                                      std::uint32_t high);
  // `array`, `strings` and `flag` return an empty list or false if the member is absent.
  [[nodiscard]] const Json& array(const std::string& key);
  [[nodiscard]] std::vector<std::string> strings(const std::string& key);
  [[nodiscard]] bool flag(const std::string& key);

  // Throws if the object has a member that no accessor has asked for, such as a misspelt one.
  void refuse_others() const;
  [[nodiscard]] Error error(const std::string& key, std::string_view problem) const;

 private:
  const Json& get(const std::string& key, bool (Json::*is_right)() const, std::string_view wanted);

  const Json& object_;
  std::string_view text_;
  std::set<std::string> asked_;
};

}  // namespace ocs

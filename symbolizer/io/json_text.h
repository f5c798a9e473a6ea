// Reads JSON from outside. Errors speak of the text as "it".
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

// The names of the members that may have millions of values.
struct JsonTables {
  std::span<const std::string_view> large{};
  std::string_view packed{};  // The columns of this one are for PackedIndexes to read.
};

// Allows comments. A byte that is not UTF-8 becomes the text \xNN.
[[nodiscard]] Json parse_json(std::string_view text, const JsonTables& tables = {});

// The members of an object that a person or another program wrote. An error names the member, and
// its line in `text`.
class JsonObject {
 public:
  JsonObject(const Json& object, std::string_view text);

  [[nodiscard]] bool has(const std::string& key);
  [[nodiscard]] std::string string(const std::string& key);
  [[nodiscard]] double number(const std::string& key, double low, double high);
  [[nodiscard]] std::uint32_t integer(const std::string& key, std::uint32_t low,
                                      std::uint32_t high);
  // These three are empty or false if the member is absent.
  [[nodiscard]] const Json& array(const std::string& key);
  [[nodiscard]] std::vector<std::string> strings(const std::string& key);
  [[nodiscard]] bool flag(const std::string& key);

  // Throws if there is a member that nobody has asked for, as a misspelt one is.
  void refuse_others() const;
  [[nodiscard]] Error error(const std::string& key, std::string_view problem) const;

 private:
  const Json& get(const std::string& key, bool (Json::*is_right)() const, std::string_view wanted);

  const Json& object_;
  std::string_view text_;
  std::set<std::string> asked_;
};

}  // namespace ocs

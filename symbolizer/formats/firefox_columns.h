// Writes the tables of a Firefox profile, each of which is a JSON object of column arrays.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <unordered_map>

#include "symbolizer/base/table.h"
#include "symbolizer/base/time.h"
#include "symbolizer/io/json_stream.h"

namespace ocs::firefox {

using nlohmann::json;
using Number = std::optional<std::int64_t>;

template <typename Id>
Number index_or_null(Id id) {
  return id == kNone<Id> ? Number() : index_of(id);
}

inline Number known(std::uint32_t position) { return position == 0 ? Number() : position; }

// Builds a Firefox profile's string table, which numbers strings in the order of their first use.
class Strings {
 public:
  std::int64_t operator()(std::string_view text) {
    const auto [entry, added] = indexes_.try_emplace(text, all_.size());
    if (added) all_.push_back(text);
    return entry->second;
  }
  [[nodiscard]] const std::vector<std::string_view>& all() const { return all_; }

 private:
  std::unordered_map<std::string_view, std::int64_t> indexes_;
  std::vector<std::string_view> all_;
};

// Writes one table of a Firefox profile, as a JSON object of equally long column arrays.
template <typename Rows>
class TableWriter {
 public:
  TableWriter(JsonStream& out, std::string_view name, const Rows& rows) : out_(out), rows_(rows) {
    out.key(name).open('{');
  }

  template <typename Get>
  TableWriter& column(std::string_view name, Get get) {
    out_.column(name, rows_, [&](const auto& row) { out_.value(get(row)); });
    return *this;
  }

  TableWriter& constant(std::string_view name, std::string_view literal) {
    out_.column(name, rows_, [&](const auto&) { out_.literal(literal); });
    return *this;
  }

  void finish() {
    out_.key("length").value(static_cast<std::int64_t>(rows_.size()));
    out_.close('}');
  }

 private:
  JsonStream& out_;
  const Rows& rows_;
};

}  // namespace ocs::firefox

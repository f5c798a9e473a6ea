// Builds a JSON document from the parser's events. The columns of one table, which can have
// millions of rows, become packed indexes of 4 bytes each, where a JSON value would take 16.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <nlohmann/json.hpp>
#include <vector>

#include "symbolizer/base/error.h"

namespace ocs {

// A view of a packed column.
class PackedIndexes {
 public:
  static constexpr std::int32_t kNull = -1;
  static constexpr std::int32_t kNoIndex = -2;

  explicit PackedIndexes(const nlohmann::json& column) : bytes_(column.get_binary()) {}
  [[nodiscard]] std::size_t size() const { return bytes_.size() / sizeof(std::int32_t); }
  [[nodiscard]] std::int32_t operator[](std::size_t row) const {
    std::int32_t index = 0;
    std::memcpy(&index, &bytes_[row * sizeof index], sizeof index);
    return index;
  }

 private:
  const std::vector<std::uint8_t>& bytes_;
};

class JsonBuilder {
 public:
  using Json = nlohmann::json;

  // The arrays of each member of this name are packed.
  JsonBuilder(Json& document, std::string_view packed_table)
      : next_(&document), packed_table_(packed_table) {}

  bool null() { return scalar(PackedIndexes::kNull, nullptr); }
  bool number_integer(std::int64_t value) { return scalar(static_cast<double>(value), value); }
  bool number_unsigned(std::uint64_t value) { return scalar(static_cast<double>(value), value); }
  bool number_float(double value, const std::string& /*text*/) { return scalar(value, value); }
  bool boolean(bool value) { return scalar(PackedIndexes::kNoIndex, value); }
  bool string(std::string& value) { return scalar(PackedIndexes::kNoIndex, value); }
  static bool binary(Json::binary_t& /*value*/) { return false; }

  bool start_object(std::size_t /*size*/) { return open(Json::object()); }
  bool key(std::string& name) {
    next_ = &(*open_.back())[name];
    if (!packed_table_.empty() && name == packed_table_) table_ = next_;
    return true;
  }
  bool end_object() { return close(); }
  bool start_array(std::size_t /*size*/) {
    const bool packs = !open_.empty() && open_.back() == table_ && table_->is_object();
    return open(packs ? Json::binary({}) : Json::array());
  }
  bool end_array() { return close(); }

  template <typename Exception>
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Exception& error) {
    throw error;
  }

 private:
  template <typename Value>
  bool scalar(double as_number, Value&& value) {
    if (packed_ == nullptr) {
      place() = std::forward<Value>(value);
      return true;
    }
    const bool is_index = as_number >= -1 && as_number <= INT32_MAX &&
                          as_number == static_cast<std::int32_t>(as_number);
    const auto bytes = std::bit_cast<std::array<std::uint8_t, 4>>(
        is_index ? static_cast<std::int32_t>(as_number) : PackedIndexes::kNoIndex);
    packed_->insert(packed_->end(), bytes.begin(), bytes.end());
    return true;
  }

  Json& place() {
    return open_.empty() || open_.back()->is_object() ? *next_ : open_.back()->emplace_back();
  }

  bool open(Json container) {
    if (packed_ != nullptr)
      throw Error(std::string(packed_table_) + " has a cell that is no number");
    open_.push_back(&(place() = std::move(container)));
    packed_ = open_.back()->get_ptr<Json::binary_t*>();
    return true;
  }
  bool close() {
    if (open_.back() == table_) table_ = nullptr;
    packed_ = nullptr;
    open_.pop_back();
    return true;
  }

  std::vector<Json*> open_;
  Json* next_;  // The next value goes here, unless an array is open.
  const Json* table_ = nullptr;
  std::vector<std::uint8_t>* packed_ = nullptr;  // This is the open column of that table.
  std::string_view packed_table_;
};

}  // namespace ocs

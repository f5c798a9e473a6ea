// Builds a JSON document from the parser's SAX events. The columns of the table
// `JsonTables::packed` can have millions of rows, so they are stored in 4 bytes a cell, where a
// JSON value takes 16.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <map>
#include <nlohmann/json.hpp>
#include <vector>

#include "symbolizer/io/index_arrays.h"
#include "symbolizer/io/json_text.h"

namespace ocs {

// A view of a JSON array of indexes that `JsonBuilder` has packed into 32-bit integers.
class PackedIndexes {
 public:
  static constexpr std::int32_t kNull = -1;
  static constexpr std::int32_t kNoIndex = -2;

  explicit PackedIndexes(const IndexArray& bytes) : bytes_(bytes) {}
  explicit PackedIndexes(const nlohmann::json& column) : bytes_(column.get_binary()) {}
  [[nodiscard]] std::size_t size() const { return bytes_.size() / sizeof(std::int32_t); }
  [[nodiscard]] std::int32_t operator[](std::size_t row) const {
    std::int32_t index = 0;
    std::memcpy(&index, &bytes_[row * sizeof index], sizeof index);
    return index;
  }

 private:
  const IndexArray& bytes_;
};

class JsonBuilder {
 public:
  // `taken` has the cells that were taken out of the text, by the number of earlier arrays.
  JsonBuilder(Json& document, const JsonTables& tables, std::map<std::size_t, IndexArray> taken)
      : next_(&document), tables_(tables), taken_(std::move(taken)) {}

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
    if (!tables_.packed.empty() && name == tables_.packed) table_ = next_;
    if (large_table_ == nullptr && std::ranges::count(tables_.large, name) != 0)
      large_table_ = next_;
    return true;
  }
  bool end_object() { return close(); }
  bool start_array(std::size_t /*size*/) {
    const bool packs = !open_.empty() && open_.back() == table_ && table_->is_object();
    auto taken = taken_.extract(arrays_++);
    IndexArray cells = taken ? std::move(taken.mapped()) : IndexArray();
    if (packs) return open(Json::binary(std::move(cells)));
    open(Json::array());
    const PackedIndexes indexes(cells);
    if (large_table_ != nullptr) open_.back()->get_ref<Json::array_t&>().reserve(indexes.size());
    for (std::size_t row = 0; row < indexes.size(); row++)
      number_unsigned(static_cast<std::uint64_t>(indexes[row]));
    return true;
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
      Json& placed = place() = std::forward<Value>(value);
      if (&placed == large_table_) large_table_ = nullptr;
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
    // A JSON value takes 16 bytes of memory or more, for as few as two of text, so their number is
    // limited.
    constexpr std::size_t kMaxLooseValues = 4'000'000;
    if (large_table_ == nullptr && ++loose_values_ > kMaxLooseValues)
      throw Error("it is too large: the limit is 4 million values outside a profile's tables");
    return open_.empty() || open_.back()->is_object() ? *next_ : open_.back()->emplace_back();
  }

  bool open(Json container) {
    if (packed_ != nullptr)
      throw Error(std::string(tables_.packed) + " has a cell that is no number");
    open_.push_back(&(place() = std::move(container)));
    packed_ = open_.back()->get_ptr<Json::binary_t*>();
    return true;
  }
  bool close() {
    if (open_.back() == table_) table_ = nullptr;
    if (open_.back() == large_table_) large_table_ = nullptr;
    packed_ = nullptr;
    open_.pop_back();
    return true;
  }

  std::vector<Json*> open_;
  Json* next_;  // The next parsed value goes to `next_`, unless an array is open.
  const Json* table_ = nullptr;
  // `packed_` is the open column of the packed table, or null.
  std::vector<std::uint8_t>* packed_ = nullptr;
  const Json* large_table_ = nullptr;
  std::size_t loose_values_ = 0;
  const JsonTables& tables_;
  std::map<std::size_t, IndexArray> taken_;
  std::size_t arrays_ = 0;
};

}  // namespace ocs

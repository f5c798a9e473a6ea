// A map from a sparse set of ids to values. A bitmap with rank counts finds each in constant time.
#pragma once

#include <bit>

#include "symbolizer/base/table.h"

namespace ocs {

template <typename Id, typename T>
class SparseTable {
 public:
  // Ids must be added in ascending order.
  void add(Id id, T value) {
    while (blocks_.size() <= index_of(id) / kBlockIds) blocks_.push_back({0, rows_.size()});
    blocks_.back().present |= bit_of(id);
    rows_.emplace_back(id, std::move(value));
  }

  [[nodiscard]] bool contains(Id id) const {
    const std::size_t block = index_of(id) / kBlockIds;
    return block < blocks_.size() && (blocks_[block].present & bit_of(id)) != 0;
  }
  [[nodiscard]] T value_or(Id id, T otherwise) const {
    return contains(id) ? (*this)[id] : otherwise;
  }
  // `operator[]` requires an id that has been added.
  [[nodiscard]] T& operator[](Id id) { return rows_[row_of(id)].second; }
  [[nodiscard]] const T& operator[](Id id) const { return rows_[row_of(id)].second; }

  // Iteration yields pairs of an id and its value.
  [[nodiscard]] auto begin() { return rows_.begin(); }
  [[nodiscard]] auto end() { return rows_.end(); }
  [[nodiscard]] auto begin() const { return rows_.begin(); }
  [[nodiscard]] auto end() const { return rows_.end(); }

 private:
  static constexpr std::uint32_t kBlockIds = 64;
  struct Block {
    std::uint64_t present;
    std::size_t rows_before;
  };

  static std::uint64_t bit_of(Id id) { return std::uint64_t{1} << index_of(id) % kBlockIds; }
  [[nodiscard]] std::size_t row_of(Id id) const {
    const Block& block = blocks_[index_of(id) / kBlockIds];
    return block.rows_before +
           static_cast<unsigned>(std::popcount(block.present & (bit_of(id) - 1)));
  }

  std::vector<Block> blocks_;
  std::vector<std::pair<Id, T>> rows_;
};

}  // namespace ocs

// Vectors whose indexes are distinct types, so that one kind of id cannot index another's table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

namespace ocs {

template <typename Id>
constexpr Id kNone = Id{std::numeric_limits<std::uint32_t>::max()};

template <typename Id>
[[nodiscard]] constexpr std::uint32_t index_of(Id id) {
  return static_cast<std::uint32_t>(id);
}

// The ids from 0 up to a count, for a range-based loop.
template <typename Id>
struct IdRange {
  struct Iterator {
    std::uint32_t index;
    Id operator*() const { return Id{index}; }
    void operator++() { index++; }
    bool operator==(const Iterator&) const = default;
  };
  [[nodiscard]] Iterator begin() const { return {0}; }
  [[nodiscard]] Iterator end() const { return {count}; }
  [[nodiscard]] std::size_t size() const { return count; }
  std::uint32_t count;
};

template <typename Id, typename T>
class Table {
 public:
  Table() = default;
  Table(std::size_t size, const T& value) : rows_(size, value) {}
  Id add(T value) {
    rows_.push_back(std::move(value));
    return static_cast<Id>(rows_.size() - 1);
  }

  [[nodiscard]] T& operator[](Id id) { return rows_[index_of(id)]; }
  [[nodiscard]] const T& operator[](Id id) const { return rows_[index_of(id)]; }
  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  [[nodiscard]] IdRange<Id> ids() const { return {static_cast<std::uint32_t>(size())}; }
  [[nodiscard]] auto begin() { return rows_.begin(); }
  [[nodiscard]] auto end() { return rows_.end(); }
  [[nodiscard]] auto begin() const { return rows_.begin(); }
  [[nodiscard]] auto end() const { return rows_.end(); }

 private:
  std::vector<T> rows_;
};

}  // namespace ocs

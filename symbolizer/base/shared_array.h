// An immutable array whose copies share their items. The items are those of a vector, or a part of
// a mapped cache file, and the code that reads them need not know which.
#pragma once

#include <memory>
#include <span>
#include <vector>

namespace ocs {

template <typename T>
class SharedArray {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  SharedArray() = default;
  SharedArray(std::vector<T> items) {
    auto owner = std::make_shared<const std::vector<T>>(std::move(items));
    items_ = *owner;
    owner_ = std::move(owner);
  }
  // The array keeps `owner` alive, which must keep `items` valid.
  SharedArray(std::span<const T> items, std::shared_ptr<const void> owner)
      : items_(items), owner_(std::move(owner)) {}

  [[nodiscard]] const T* begin() const { return items_.data(); }
  [[nodiscard]] const T* end() const { return items_.data() + items_.size(); }
  [[nodiscard]] const T* data() const { return items_.data(); }
  [[nodiscard]] std::size_t size() const { return items_.size(); }
  [[nodiscard]] bool empty() const { return items_.empty(); }
  [[nodiscard]] const T& operator[](std::size_t index) const { return items_[index]; }
  [[nodiscard]] const T& front() const { return items_.front(); }
  [[nodiscard]] const T& back() const { return items_.back(); }
  [[nodiscard]] std::span<const std::byte> bytes() const { return std::as_bytes(items_); }

 private:
  std::span<const T> items_;
  std::shared_ptr<const void> owner_;
};

}  // namespace ocs

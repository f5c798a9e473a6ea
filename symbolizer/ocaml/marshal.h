// Decodes the format of OCaml's Marshal module, in which the compiler writes its own data.
#pragma once

#include <optional>
#include <vector>

#include "symbolizer/base/bytes.h"

namespace ocs::ocaml {

// A marshalled value is refused if it has more bytes than this, compressed or not.
constexpr std::size_t kMaxMarshalledBytes = 128 << 20;

class Marshalled;

// A Value is a view of an integer or a block. Each accessor throws if the value is of another kind.
class Value {
 public:
  Value(const Marshalled& owner, std::uint32_t bits) : owner_(&owner), bits_(bits) {}

  [[nodiscard]] bool is_block() const { return bits_ % 2 == 0; }
  [[nodiscard]] bool is_block(unsigned tag) const { return is_block() && this->tag() == tag; }
  // Returns an integer's low 31 bits.
  [[nodiscard]] std::uint32_t integer() const;
  [[nodiscard]] unsigned tag() const { return header() & 0xff; }
  [[nodiscard]] std::size_t size() const { return header() >> 8; }
  [[nodiscard]] Value operator[](std::size_t field) const;
  [[nodiscard]] Value last() const { return (*this)[size() - 1]; }

  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] std::vector<Value> list() const;
  [[nodiscard]] std::vector<Value> array() const;
  [[nodiscard]] std::optional<Value> option() const {
    return is_block() ? std::optional((*this)[0]) : std::nullopt;
  }
  // Two values have one identity if they are physically equal.
  [[nodiscard]] std::uint32_t identity() const { return bits_; }

 private:
  [[nodiscard]] std::uint32_t header() const;

  const Marshalled* owner_;
  std::uint32_t bits_;
};

// Owns one decoded value. Sharing and cycles can make a small value endless to traverse, so its
// accessors throw once they have been used far more often than its size explains.
class Marshalled {
 public:
  // Consumes one value from `input`, whose bytes must outlive this object. Floats and boxed
  // integers become empty blocks.
  explicit Marshalled(ByteReader& input);
  Marshalled(const Marshalled&) = delete;
  Marshalled& operator=(const Marshalled&) = delete;

  [[nodiscard]] Value root() const { return {*this, cells_[kRootCell]}; }
  // Returns every block that has `size` fields and tag 0.
  [[nodiscard]] std::vector<Value> records(std::size_t size) const;

 private:
  friend class Value;
  static constexpr std::size_t kRootCell = 1;

  [[gnu::flatten]] void decode(bool has_absolute_references);
  void spend(std::uint64_t steps) const {
    if (steps > budget_) refuse_cost();
    budget_ -= steps;
  }
  [[noreturn, gnu::noinline]] static void refuse_layout();
  [[noreturn, gnu::noinline]] static void refuse_cost();

  std::vector<std::byte> unpacked_;
  Bytes body_;
  // A block is a header cell and a cell for each field. A string has its offset and its length. A
  // field holds twice the index of a header, or an odd number for an integer.
  std::vector<std::uint32_t> cells_;
  std::vector<std::uint32_t> objects_;
  mutable std::uint64_t budget_ = 0;
};

inline std::uint32_t Value::header() const {
  if (!is_block()) Marshalled::refuse_layout();
  return owner_->cells_[bits_ / 2];
}

inline std::uint32_t Value::integer() const {
  if (is_block()) Marshalled::refuse_layout();
  return bits_ / 2;
}

inline Value Value::operator[](std::size_t field) const {
  if (field >= size()) Marshalled::refuse_layout();
  owner_->spend(1);
  return {*owner_, owner_->cells_[bits_ / 2 + 1 + field]};
}

}  // namespace ocs::ocaml

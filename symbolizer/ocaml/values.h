// How OCaml lays out a value in memory. The layout is the same in every release that we know.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace ocs::ocaml {

// An OCaml value is an integer if it is odd. Otherwise it points just after a block's header.
using Word = std::uint64_t;

constexpr Word kEmptyList = 1;

enum Tag : std::uint8_t {
  kContinuationTag = 245,  // Only OCaml 5 has continuations.
  kLazyTag,
  kClosureTag,
  kObjectTag,
  // An infix header marks a function in the middle of a closure. Its size is its offset there.
  kInfixTag,
  kForwardTag,
  kAbstractTag,  // The GC does not scan blocks with this tag or a higher one.
  kStringTag,
  kFloatTag,
  kFloatArrayTag,
  kCustomTag,
};

// Returns what a block is, for a tag from kContinuationTag up to kFloatArrayTag.
[[nodiscard]] constexpr const char* name_of_tag(std::uint8_t tag) {
  constexpr std::array kNames = {"continuation",
                                 "lazy value",
                                 "closure",
                                 "object",
                                 "closure",
                                 "lazy value",
                                 "weak array or abstract block",
                                 "string",
                                 "float",
                                 "float array"};
  return kNames.at(tag - kContinuationTag);
}

struct Header {
  Word bits;

  [[nodiscard]] static constexpr Header of(std::uint64_t size, std::uint8_t tag) {
    return {size << 10 | tag};
  }
  [[nodiscard]] constexpr std::uint64_t size() const { return bits >> 10; }
  [[nodiscard]] constexpr unsigned colour() const { return bits >> 8 & 3; }
  [[nodiscard]] constexpr std::uint8_t tag() const { return static_cast<std::uint8_t>(bits); }
  [[nodiscard]] constexpr std::uint64_t bytes() const { return 8 * (size() + 1); }
};

constexpr unsigned kFreeColour = 2;    // OCaml 4's header colour for the blocks of its free list.
constexpr unsigned kStaticColour = 3;  // OCaml 5's header colour for blocks outside the heap.
constexpr std::uint64_t kMaxYoungSize = 256;

// An ephemeron is an abstract block with a link to the next, then its data, then its keys.
constexpr std::size_t kEphemeronLink = 0;
constexpr std::size_t kEphemeronData = 1;
constexpr std::size_t kEphemeronKeys = 2;

[[nodiscard]] constexpr bool is_pointer(Word value) { return value % 8 == 0 && value != 0; }
[[nodiscard]] constexpr bool is_integer(Word value) { return value % 2 == 1; }
[[nodiscard]] constexpr Word untag(Word integer) { return integer / 2; }

// Returns the address of a continuation's fiber, which its field 0 keeps tagged as an integer.
[[nodiscard]] constexpr Word fiber_of(std::span<const Word> continuation) {
  return continuation[0] - 1;
}

}  // namespace ocs::ocaml

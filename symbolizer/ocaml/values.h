// How OCaml lays out a value in memory. The layout is the same in every release that we know.
#pragma once

#include <cstdint>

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

struct Header {
  Word bits;

  [[nodiscard]] constexpr std::uint64_t size() const { return bits >> 10; }
  [[nodiscard]] constexpr unsigned colour() const { return bits >> 8 & 3; }
  [[nodiscard]] constexpr std::uint8_t tag() const { return static_cast<std::uint8_t>(bits); }
  [[nodiscard]] constexpr std::uint64_t bytes() const { return 8 * (size() + 1); }
};

constexpr unsigned kFreeColour = 2;    // OCaml 4 gives it to the blocks of its free list.
constexpr unsigned kStaticColour = 3;  // OCaml 5 gives it to blocks that are outside the heap.
constexpr std::uint64_t kMaxYoungSize = 256;

// An ephemeron is an abstract block with a link to the next, then its data, then its keys.
constexpr std::size_t kEphemeronData = 1;

[[nodiscard]] constexpr bool is_pointer(Word value) { return value % 8 == 0 && value != 0; }

}  // namespace ocs::ocaml

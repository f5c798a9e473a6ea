// How the values of the types that have no definition in OCaml are represented.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "symbolizer/ocaml/values.h"

namespace ocs::ocaml {

inline constexpr std::array<std::string_view, 4> kImmediateTypes = {"int", "char", "bool", "unit"};
inline constexpr std::array<std::string_view, 2> kExtensibleTypes = {"exn", "eff"};

// The types whose blocks all have one tag, and no fields that a type describes.
struct TaggedType {
  std::string_view name;
  std::uint8_t tag;
};
inline constexpr std::array<TaggedType, 9> kTaggedTypes = {{{"string", kStringTag},
                                                            {"bytes", kStringTag},
                                                            {"float", kFloatTag},
                                                            {"floatarray", kFloatArrayTag},
                                                            {"int32", kCustomTag},
                                                            {"int64", kCustomTag},
                                                            {"nativeint", kCustomTag},
                                                            {"continuation", kContinuationTag},
                                                            {"extension_constructor", kObjectTag}}};

// Returns whether an abstract type is a channel, a lock or a Bigarray, which are custom blocks.
[[nodiscard]] constexpr bool is_custom_type(std::string_view module, std::string_view name) {
  return module == "Stdlib" ? name.ends_with("_channel")
                            : module == "Stdlib.Mutex" || module == "Stdlib.Condition" ||
                                  module == "Stdlib.Bigarray";
}

// OCaml 5 gives a lazy value this tag while it is being forced.
constexpr std::uint8_t kForcingTag = 244;

}  // namespace ocs::ocaml

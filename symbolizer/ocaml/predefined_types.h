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

// The abstract types of these modules are custom blocks: channels, locks and Bigarrays.
inline constexpr std::array<std::string_view, 4> kModulesOfCustomTypes = {
    "Stdlib", "Stdlib.Mutex", "Stdlib.Condition", "Stdlib.Bigarray"};

// OCaml 5 gives a lazy value this tag while it is being forced.
constexpr std::uint8_t kForcingTag = 244;

}  // namespace ocs::ocaml

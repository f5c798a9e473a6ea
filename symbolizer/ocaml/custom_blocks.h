// Recognises the custom blocks of the standard library and Zarith, and measures a Bigarray's data.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "symbolizer/ocaml/values.h"

namespace ocs::ocaml {

// A custom block's field 0 points to its struct custom_operations, whose word 0 is its identifier.
constexpr std::size_t kCustomOperations = 0;
constexpr std::size_t kOperationsIdentifier = 0;

constexpr std::string_view kBigarrayIdentifier = "_bigarr02";

// Returns the type of the custom blocks with this identifier, such as "Int64" for "_j", or "".
[[nodiscard]] std::string_view custom_type_name(std::string_view identifier);

struct BigarrayData {
  Word key;  // All the slices of one Bigarray have the same key.
  std::uint64_t bytes;
};

// Returns the data of the Bigarray with these fields, unless the runtime did not allocate it.
[[nodiscard]] std::optional<BigarrayData> bigarray_data(std::span<const Word> fields);

}  // namespace ocs::ocaml

// Encodes a file's unwind rules and OCaml frame sizes as the unwind table that the walker reads.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "symbolizer/ocaml/frame_table.h"
#include "symbolizer/unwind/rows.h"

namespace ocs {

// Returns an `ocs_table` header followed by its contents. `descriptors` must be sorted by address.
[[nodiscard]] std::vector<std::uint32_t> encode_table(
    AddressRange code, const Rows& rows, std::span<const ocaml::Descriptor> descriptors);

// Whether every look-up in an unwind table stays inside it, and every frame size in it is valid.
[[nodiscard]] bool is_sound_table(std::span<const std::uint32_t> words);

}  // namespace ocs

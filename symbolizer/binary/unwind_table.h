// Encodes a file's rules and frame sizes as the table that the walker reads.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "symbolizer/ocaml/frame_table.h"
#include "symbolizer/unwind/rows.h"

namespace ocs {

// Returns a struct ocs_table and all that follows it. `descriptors` are sorted.
[[nodiscard]] std::vector<std::uint32_t> encode_table(
    AddressRange code, const Rows& rows, std::span<const ocaml::Descriptor> descriptors);

// Whether every look-up in the table stays inside it, and every frame size is possible.
[[nodiscard]] bool is_sound_table(std::span<const std::uint32_t> words);

}  // namespace ocs

// Converts the frame names of other profilers, above all perf, to the names that ocsampled records.
#pragma once

#include <span>
#include <string_view>

#include "symbolizer/model/location.h"

namespace ocs {

// Guesses whether a function is OCaml code, the GC, the runtime or C, from its name alone.
[[nodiscard]] Role guess_role(std::string_view name);

// Returns whether a frame is an OCaml function's symbol, such as camlStdlib__List__map_123.
[[nodiscard]] bool is_mangled(std::string_view frame);

// Returns a Location for each frame name of another profiler. OCaml symbols are demangled, and
// perf's offsets and FlameGraph's annotations, such as _[k], are removed. Different symbols keep
// different names.
[[nodiscard]] std::vector<Location> name_foreign_frames(std::span<const std::string_view> frames);

}  // namespace ocs

// Turns the frame names of other profilers, above all perf's, into those of a recording.
#pragma once

#include <span>
#include <string_view>

#include "symbolizer/model/location.h"

namespace ocs {

// For a function of which only the name is known.
[[nodiscard]] Role guess_role(std::string_view name);

// Whether a frame is an OCaml function's symbol, such as camlStdlib__List__map_123.
[[nodiscard]] bool is_mangled(std::string_view frame);

// A location for each of a file's frames. OCaml symbols are demangled, and perf's offsets and
// FlameGraph's annotations, such as _[k], are removed. Different symbols keep different names.
[[nodiscard]] std::vector<Location> name_foreign_frames(std::span<const std::string_view> frames);

}  // namespace ocs

// The Firefox Profiler's processed format: see schemas/profile.schema.json.
#pragma once

#include <array>

#include "symbolizer/formats/output_file.h"
#include "symbolizer/profile/profile.h"

namespace ocs {

constexpr int kFirefoxVersion = 70;
constexpr const char* kRunMarker = "OcsampledRun";
// In the order of Figure::Unit.
inline constexpr std::array kFigureFormats = {"string", "integer", "percentage", "bytes",
                                              "duration"};

void write_firefox(const Profile& profile, const Sink& sink);

// Checks every index. Throws an Error that speaks of the text as "it".
[[nodiscard]] Profile read_firefox(std::string_view text);

}  // namespace ocs

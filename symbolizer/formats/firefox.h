// The Firefox Profiler's processed format: see schemas/profile.schema.json.
#pragma once

#include <array>
#include <cmath>

#include "symbolizer/io/output_file.h"
#include "symbolizer/model/profile.h"

namespace ocs {

constexpr int kFirefoxVersion = 70;
constexpr const char* kRunMarker = "OcsampledRun";
// In the order of Figure::Unit.
inline constexpr std::array kFigureFormats = {"string", "integer", "percentage", "bytes",
                                              "duration"};

// The format pairs an allocation with its release by address. Ours are made up, and odd in the
// major heap.
constexpr std::int64_t made_up_address(std::int64_t index, bool in_major_heap) {
  return 2 * (index + 1) + (in_major_heap ? 1 : 0);
}
inline bool is_in_major_heap(double address) { return std::fmod(address, 2) == 1; }

void write_firefox(const Profile& profile, const Sink& sink);

// Reads what we, samply and the web site write, and checks every index. Throws an Error that speaks
// of the text as "it".
[[nodiscard]] Profile read_firefox(std::string_view text);

}  // namespace ocs

// The Firefox Profiler's processed format: see schemas/profile.schema.json.
#pragma once

#include <array>

#include "symbolizer/io/output_file.h"
#include "symbolizer/model/profile.h"

namespace ocs {

constexpr const char* kMachineSpeedMember = "ocsampledMachineSpeed";
constexpr int kFirefoxVersion = 70;
constexpr const char* kRunMarker = "OcsampledRun";
constexpr const char* kOutputMarker = "OcsampledOutput";
// The formats of the info panel's entries, in the order of Metadata::Unit.
inline constexpr std::array kMetadataFormats = {"string", "integer", "percentage", "bytes",
                                                "duration"};
// A diagnostic is stored as an entry of the info panel with the label of its DiagnosticScope.
inline constexpr std::array kDiagnosticLabels = {"Caveat", "Allocation caveat", "Lifetime caveat"};

// The format pairs an allocation with its release by address. Ours are made up, and odd in the
// major heap. Those of followed blocks start here, and have the sample's labels as their last four
// bits.
constexpr double kFollowedAddresses = 0x1p40;

void write_firefox(const Profile& profile, const Sink& sink);

// Reads what we, samply and the web site write, and checks every index. Throws an Error that speaks
// of the text as "it".
[[nodiscard]] Profile read_firefox(std::string text);

}  // namespace ocs

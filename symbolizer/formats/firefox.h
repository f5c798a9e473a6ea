// Reads and writes the Firefox Profiler's processed format: see schemas/profile.schema.json.
#pragma once

#include <array>

#include "symbolizer/io/output_file.h"
#include "symbolizer/model/profile.h"

namespace ocs {

constexpr const char* kTimesTurnsMember = "ocsampledTimesTurns";
constexpr const char* kMachineSpeedMember = "ocsampledMachineSpeed";
constexpr const char* kTailCallersMember = "ocsampledTailCallers";
constexpr const char* kLibrariesMember = "ocsampledLibraries";
constexpr const char* kSummedSampleMember = "ocsampledSummedSample";
constexpr const char* kSamplingMember = "ocsampledSampling";
// The Firefox format has tables for time and allocation, and a snapshot uses that of time. Any
// other series is a table under this member of a thread, which the viewer ignores.
constexpr const char* kOtherSeriesMember = "ocsampledSeries";
constexpr bool has_firefox_table(SeriesId id) {
  return id <= SeriesId::kWait || id == SeriesId::kRetained;
}
constexpr int kFirefoxVersion = 70;
constexpr const char* kRunMarker = "OcsampledRun";
constexpr const char* kOutputMarker = "OcsampledOutput";
// The formats of the entries in the Firefox Profiler's info panel, in the order of Metadata::Unit.
inline constexpr std::array kMetadataFormats = {"string", "integer", "percentage", "bytes",
                                                "duration"};
// A diagnostic is stored in the Firefox Profiler's info panel, labelled by its DiagnosticScope.
inline constexpr std::array kDiagnosticLabels = {"Caveat", "Allocation caveat", "Lifetime caveat"};
// A diagnostic's hint follows its text, after this.
constexpr std::string_view kHintSeparator = "\nhint: ";

// The Firefox format pairs an allocation with its deallocation by address. ocsampled's addresses
// are synthetic, and odd for blocks allocated directly in the major heap. Blocks whose lifetime was
// tracked have addresses from kTrackedAddresses up, with the sample's labels in the low four bits.
constexpr double kTrackedAddresses = 0x1p40;

void write_firefox(const Profile& profile, const Sink& sink);

// Reads a profile that ocsampled, samply or profiler.firefox.com wrote, and checks every index. An
// Error's message calls the file "it", so the caller must add the file's name.
[[nodiscard]] Profile read_firefox(std::string text);

}  // namespace ocs

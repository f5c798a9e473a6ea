// Reads and writes pprof's protobuf format, which has one sample type for each measure.
#pragma once

#include "symbolizer/analysis/weights.h"
#include "symbolizer/io/output_file.h"

namespace ocs {

[[nodiscard]] constexpr const char* pprof_unit(Measure measure) {
  return measure.is_time() ? "nanoseconds" : measure.unit() == Unit::kBlocks ? "count" : "bytes";
}

void write_pprof(const Profile& profile, Measure measure, const Sink& sink);

[[nodiscard]] bool is_pprof(std::string_view bytes);
// A pprof file sums the samples of each stack, so the profile has no times. An Error's message
// calls the file "it".
[[nodiscard]] Profile read_pprof(std::string_view bytes, const std::string& title);

}  // namespace ocs

// Writes pprof's profile.proto. The file holds every measure, and `measure` is its default.
#pragma once

#include "symbolizer/analysis/weights.h"
#include "symbolizer/io/output_file.h"

namespace ocs {

void write_pprof(const Profile& profile, Measure measure, const Sink& sink);

}  // namespace ocs

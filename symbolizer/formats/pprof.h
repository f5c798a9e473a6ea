#pragma once

#include "symbolizer/analysis/weights.h"
#include "symbolizer/formats/output_file.h"

namespace ocs {

// pprof's profile.proto. It holds every measure, and `measure` is the one shown by default.
void write_pprof(const Profile& profile, Measure measure, const Sink& sink);

}  // namespace ocs

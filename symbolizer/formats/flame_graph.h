// A flame graph in one SVG file, with its root at the top. The file holds every frame as data,
// which flame_graph.js draws at any zoom. The first view is also drawn ahead, for where scripts do
// not run.
#pragma once

#include "symbolizer/analysis/weights.h"
#include "symbolizer/io/output_file.h"

namespace ocs {

void write_flame_graph(const Profile& profile, Measure measure, const Sink& sink, bool keeps_glue);

// Each stack is as wide as the larger of its two weights. Red has grown, and blue has shrunk.
void write_differential_flame_graph(const Profile& old, const Profile& current, Measure measure,
                                    const Sink& sink);

}  // namespace ocs

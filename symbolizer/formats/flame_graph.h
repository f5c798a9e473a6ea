// Writes a flame graph as one SVG file, with its root at the top. The file holds the frames as
// data, which flame_graph.js draws at any zoom. The initial view is also pre-rendered, for viewers
// that do not run scripts.
#pragma once

#include "symbolizer/analysis/weights.h"
#include "symbolizer/io/output_file.h"

namespace ocs {

void write_flame_graph(const Profile& profile, Measure measure, const Sink& sink, bool keeps_glue);

// Writes a flame graph of the change between two profiles. A stack is as wide as the larger of its
// two self weights, and is red if it has grown and blue if it has shrunk.
void write_differential_flame_graph(const Profile& old, const Profile& current, Measure measure,
                                    const Sink& sink);

}  // namespace ocs

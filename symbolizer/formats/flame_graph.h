// Turns a profile, or the change between two, into the boxes and colours of a flame graph.
#pragma once

#include "symbolizer/analysis/call_tree.h"
#include "symbolizer/io/output_file.h"

namespace ocs {

void write_flame_graph(const Profile& profile, Measure measure, const Sink& sink,
                       CallTree::Detail detail);

// Writes a flame graph of the change between two profiles. A stack is as wide as the larger of its
// two self weights, and is red if it has grown and blue if it has shrunk.
void write_differential_flame_graph(const Profile& old, const Profile& current, Measure measure,
                                    const Sink& sink);

}  // namespace ocs

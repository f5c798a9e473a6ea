// Rewrites a profile's stacks, by hiding frames or by inverting them.
#pragma once

#include <functional>

#include "symbolizer/analysis/rows.h"

namespace ocs {

// A frame of kIfFollowed says something of the frames below it, so it stays only with one of those.
enum class Visibility { kShown, kHidden, kIfFollowed };

// Removes the hidden frames, and gives their self weight to their callers. A stack with no frame
// left gets one named `rest`. The root that marks an incomplete stack, and the leaf that gives a
// wait's kind, are never hidden.
void hide_frames(Profile& profile,
                 const std::function<Visibility(const Frame&, bool is_root)>& visibility_of,
                 std::string_view rest);

// Puts each sample's stack under a root with the name that `name_of` gives the sample.
void add_roots(Profile& profile, const SampleNamer& name_of);

// Reverses each stack of the measure, so that its leaf is its root, and drops the other series.
void invert(Profile& profile, Measure measure);

}  // namespace ocs

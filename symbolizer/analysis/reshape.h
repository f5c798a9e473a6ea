// Rewrites a profile's stacks, by hiding frames or by inverting them.
#pragma once

#include <functional>

#include "symbolizer/model/profile.h"

namespace ocs {

// Removes the frames that `is_hidden` selects, and gives their self weight to their callers. The
// root that marks an incomplete stack, and the leaf that gives a wait's kind, are never hidden.
void hide_frames(Profile& profile, const std::function<bool(const Frame&)>& is_hidden);

// Reverses each stack of the measure, so that its leaf is its root, and drops the other series.
void invert(Profile& profile, Measure measure);

}  // namespace ocs

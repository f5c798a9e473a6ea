// Changes the stacks of a profile, and keeps every sample.
#pragma once

#include <functional>

#include "symbolizer/model/profile.h"

namespace ocs {

// A hidden frame's self weight goes to its caller. The mark of an incomplete stack and the kind of
// a wait are never hidden.
void hide_frames(Profile& profile, const std::function<bool(const Frame&)>& is_hidden);

// Turns each stack of the measure around, so that its leaf is its root. Other samples are dropped.
void invert(Profile& profile, Measure measure);

}  // namespace ocs

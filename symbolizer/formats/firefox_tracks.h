// Writes the threads of a Firefox profile, with their samples and markers, and its counters.
#pragma once

#include "symbolizer/formats/firefox_columns.h"
#include "symbolizer/model/profile.h"

namespace ocs::firefox {

[[nodiscard]] json marker_schemas();
void write_tracks(JsonStream& out, const Profile& profile, Strings& strings);

}  // namespace ocs::firefox

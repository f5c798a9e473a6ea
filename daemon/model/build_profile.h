// Turns a batch into the profile that reports and writers take.
#pragma once

#include "daemon/model/batch.h"
#include "daemon/model/settings.h"

namespace ocs {

[[nodiscard]] Profile build_profile(Batch batch, const Settings& settings);

}  // namespace ocs

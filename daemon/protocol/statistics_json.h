// Converts Statistics to and from the JSON of schemas/stats.schema.json.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "daemon/model/statistics.h"

namespace ocs {

void to_json(nlohmann::json& fields, const Statistics& statistics);
void from_json(const nlohmann::json& fields, Statistics& statistics);

}  // namespace ocs

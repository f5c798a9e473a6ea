// The table of the data sources that the options of a recording turn on.
#pragma once

#include "daemon/sources/data_source.h"

namespace ocs {

// Returns a source for each series, other than CPU time, that the settings ask for.
[[nodiscard]] std::vector<std::unique_ptr<DataSource>> make_series_sources(TraceContext& trace);

}  // namespace ocs

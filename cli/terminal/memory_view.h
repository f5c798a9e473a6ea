// Shows a profile's resident size and its collector's settings, in the summary and in reports.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "symbolizer/analysis/gc_advice.h"
#include "symbolizer/analysis/memory.h"

namespace ocs {

[[nodiscard]] std::string show_memory_peak(const Profile& profile, const MemoryPeak& peak);

// The next two functions are for the time from `from` to `to`. The JSON is null without readings.
void print_memory(const Profile& profile, Time from, Time to);
[[nodiscard]] nlohmann::json json_of_memory(const Profile& profile, Time from, Time to);

void print_gc_advice(const GcAdvice& advice);
[[nodiscard]] nlohmann::json json_of_gc_advice(const GcAdvice& advice);

}  // namespace ocs

#include "daemon/sources/series_sources.h"

#include "daemon/sources/allocations.h"
#include "daemon/sources/waits.h"

namespace ocs {
namespace {

template <typename Source>
std::unique_ptr<DataSource> make_source(TraceContext& trace) {
  return std::make_unique<Source>(trace);
}

constexpr std::array kSeriesSources = {
    std::pair(SeriesId::kAllocation, &make_source<AllocationSource>),
    std::pair(SeriesId::kWait, &make_source<WaitSource>),
};

}  // namespace

std::vector<std::unique_ptr<DataSource>> make_series_sources(TraceContext& trace) {
  std::vector<std::unique_ptr<DataSource>> sources;
  for (const auto& [series, make] : kSeriesSources) {
    if (trace.settings.series[series]) sources.push_back(make(trace));
  }
  return sources;
}

}  // namespace ocs

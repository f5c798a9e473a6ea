// The JSON of the facts about memory that profiles, the protocol and the history have in common.
#pragma once

#include <nlohmann/json.hpp>

#include "symbolizer/model/allocation_sampling.h"
#include "symbolizer/model/memory.h"

namespace ocs {

inline void to_json(nlohmann::json& fields, const Stratum& stratum) {
  fields = {stratum.from, stratum.until, stratum.bytes, stratum.unclaimed};
}
inline void from_json(const nlohmann::json& fields, Stratum& stratum) {
  stratum = {fields.at(0), fields.at(1), fields.at(2), fields.at(3)};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AllocationSampling, sample_bytes, old_sample_bytes,
                                   major_slice_bytes, minor_bytes, promoted_bytes, strata)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CollectorState, minor_heap_words, space_overhead,
                                   minor_collections, major_collections, promoted_bytes, heap_bytes)

}  // namespace ocs

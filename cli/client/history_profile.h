// Makes a profile from the service's history. Gaps in the history become diagnostics. The service
// sends its buckets as stored, so a large export costs the client's memory and time.
#pragma once

#include "daemon/model/build_profile.h"
#include "daemon/protocol/request.h"

namespace ocs {

[[nodiscard]] Batch fetch_batch(const std::string& socket, const ExportRequest& request);
[[nodiscard]] Profile profile_of_history(Batch batch, TrackMode tracks = TrackMode::kAuto);

struct Page {
  Profile profile;  // The profile of a page of the history has a track for each thread.
  Cursor end;
};

// Returns the next page of the history after the cursor `after`, if there is one. To fetch an
// earlier page again, pass the bucket id at its end as `last_bucket`.
[[nodiscard]] std::optional<Page> fetch_page(const std::string& socket, Cursor after,
                                             std::uint64_t last_bucket);

}  // namespace ocs

// Makes a profile from the service's history. Gaps in the history become diagnostics. The service
// sends its rows as they are, so a large export costs the client's memory and time.
#pragma once

#include "daemon/model/build_profile.h"
#include "daemon/protocol/request.h"

namespace ocs {

[[nodiscard]] Batch fetch_batch(const std::string& socket, const ExportRequest& request);
[[nodiscard]] Profile profile_of_history(Batch batch, TrackMode tracks = TrackMode::kAuto);

struct Page {
  Profile profile;  // A page's profile has a track for each thread.
  Cursor end;
};

// Returns what was stored next after the cursor, if anything. It is the same page as before, if
// `last_bucket` is that of its end.
[[nodiscard]] std::optional<Page> fetch_page(const std::string& socket, Cursor after,
                                             std::uint64_t last_bucket);

}  // namespace ocs

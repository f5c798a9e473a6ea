// A recorder makes a recording in this process. The tests have one that also saves a capture.
#pragma once

#include "cli/commands/job.h"

namespace ocs {

using Recorder = std::function<Recording(const Settings&, const Job&, RecordingControl&)>;

[[nodiscard]] Recording record_live(const Settings& settings, const Job& job,
                                    RecordingControl& control);

}  // namespace ocs

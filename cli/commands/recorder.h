// A Recorder makes a recording in this process, without the service. The tests supply one that also
// saves a capture for replay.
#pragma once

#include "cli/commands/job.h"

namespace ocs {

using Recorder = std::function<Recording(const Settings&, const Job&, RecordingControl&)>;

[[nodiscard]] Recording record_live(const Settings& settings, const Job& job,
                                    RecordingControl& control);

}  // namespace ocs

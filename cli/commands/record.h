// Recording is what ocsampled does without a command word.
#pragma once

#include "cli/commands/commands.h"
#include "cli/commands/recorder.h"
#include "cli/commands/save_recording.h"

namespace ocs {

// Adds the options of a recording to `app` itself. `command` is what came after "--".
void add_recording(CLI::App& app, Action& action, std::vector<std::string> command,
                   Recorder recorder);
void add_save_options(CLI::App& app, SaveOptions& options);

}  // namespace ocs

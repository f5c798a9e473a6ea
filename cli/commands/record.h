// Implements recording, which is what ocsampled does when no subcommand is given.
#pragma once

#include "cli/commands/commands.h"
#include "cli/commands/recorder.h"
#include "cli/commands/save_recording.h"

namespace ocs {

// Adds the recording options to the top-level `app`. `command` is the arguments after "--".
void add_recording(CLI::App& app, Action& action, std::vector<std::string> command,
                   Recorder recorder);
void add_save_options(CLI::App& app, SaveOptions& options);

}  // namespace ocs

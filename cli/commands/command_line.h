// Parses the command line, and runs the command that it names.
#pragma once

#include "cli/commands/recorder.h"

namespace ocs {

// Returns the exit status, after reporting any error.
[[nodiscard]] int run_command_line(std::span<char*> arguments,
                                   const Recorder& recorder = record_live);

// Exits without running static destructors, which the threads of parsers may still be using.
[[noreturn]] void exit_at_once(int status);

}  // namespace ocs

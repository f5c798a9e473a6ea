// Parses the command line, and runs the command that it names.
#pragma once

#include "cli/commands/recorder.h"

namespace ocs {

// Runs the command that `arguments` name, reports any error, and returns the exit status.
[[nodiscard]] int run_command_line(std::span<char*> arguments,
                                   const Recorder& recorder = record_live);

// Exits without running static destructors, as the threads that talk to the sandboxed parsers may
// still be using static objects.
[[noreturn]] void exit_at_once(int status);

}  // namespace ocs

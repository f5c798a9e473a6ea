#include "cli/commands/command_line.h"

int main(int count, char** arguments) {
  ocs::exit_at_once(ocs::run_command_line({arguments, static_cast<std::size_t>(count)}));
}

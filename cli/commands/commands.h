// Declares ocsampled's subcommands. One file holds both the options and the code of a subcommand.
#pragma once

#include "cli/commands/options.h"

namespace ocs {

// An Action runs the command that the command line chose, and returns the exit status.
using Action = std::function<int()>;

template <typename Options>
struct Command {
  CLI::App& app;
  Options& options;
};

template <typename Argument, typename Options = std::remove_cvref_t<Argument>>
Command<Options> add_command(CLI::App& app, const char* name, const char* help, Action& action,
                             int (*run)(Argument)) {
  const auto options = std::make_shared<Options>();
  CLI::App* command = app.add_subcommand(name, help)->footer("");
  command->final_callback([&action, options, run] { action = [=] { return run(*options); }; });
  return {*command, *options};
}

void add_heap(CLI::App& parent, Action& action, std::vector<std::string> command);
void add_stacks(CLI::App& parent, Action& action);
void add_report(CLI::App& parent, Action& action);
void add_diff(CLI::App& parent, Action& action);
void add_convert(CLI::App& parent, Action& action);
void add_open(CLI::App& parent, Action& action);
void add_upload(CLI::App& parent, Action& action);
void add_daemon(CLI::App& parent, Action& action);
void add_status(CLI::App& parent, Action& action);
void add_export(CLI::App& parent, Action& action);
void add_push(CLI::App& parent, Action& action);
void add_top(CLI::App& parent, Action& action);
void add_doctor(CLI::App& parent, Action& action);

}  // namespace ocs

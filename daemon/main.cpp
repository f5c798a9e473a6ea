// The command line.
#include <cstdio>

#include "daemon/cli/analysis.h"
#include "daemon/cli/recording.h"
#include "daemon/cli/service.h"
#include "daemon/parser/worker.h"
#include "daemon/terminal/log.h"

namespace ocs {
namespace {

constexpr int kUsageError = 2;

int run(std::span<char*> arguments) {
  if (arguments.size() == 2 && std::string_view(arguments[1]) == kParserWord) return run_parser();
  CLI::App app("A sampling profiler for native OCaml programs.", "ocsampled");
  app.set_version_flag("--version", "ocsampled " OCSAMPLED_VERSION);
  app.require_subcommand(0, 1);
  RecordOptions options;
  cli::add_recording(app, options);
  cli::Action action = [&] { return record(options); };
  for (const auto add :
       {cli::add_report, cli::add_diff, cli::add_convert, cli::add_open, cli::add_upload,
        cli::add_daemon, cli::add_status, cli::add_export, cli::add_top, cli::add_doctor})
    add(app, action);
  app.footer(
      "Examples:\n"
      "  sudo ocsampled -- coqc Big.v\n"
      "  sudo ocsampled --pid 4121 -d 10 --open\n"
      "  ocsampled report profile.json.gz --by component\n"
      "  ocsampled export --since 10m -o recent.svg");
  bool verbose = false;
  for (CLI::App* command : {&app, app.get_subcommand("daemon"), app.get_subcommand("doctor")})
    command->add_flag("-v,--verbose", verbose, "Say what is loaded, and when");

  // In a recording, everything after the first "--" is the command's own.
  const bool records = arguments.size() < 2 || arguments[1][0] == '-';
  const auto dashes =
      records ? std::ranges::find(arguments, std::string_view("--")) : arguments.end();
  if (dashes != arguments.end()) options.command.assign(dashes + 1, arguments.end());
  try {
    app.parse(static_cast<int>(dashes - arguments.begin()), arguments.data());
    if (app.get_subcommands().empty()) {
      cli::check_usage(options);
    } else if (records) {
      throw CLI::ValidationError("the word " + app.get_subcommands()[0]->get_name() +
                                 " must come before any option");
    }
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    log::start(false);
    log::error(
        Error(error.what(),
              app.get_subcommands().empty()
                  ? "the forms are ocsampled -- COMMAND [ARG...], --pid PID and --all; see --help"
                  : "see ocsampled " + app.get_subcommands()[0]->get_name() + " --help"));
    return kUsageError;
  }
  log::start(verbose);
  // So that a write past the limit is an error like any other.
  if (!records) std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  return action();
}

}  // namespace
}  // namespace ocs

int main(int count, char** arguments) {
  const int status = ocs::log::exit_status_of([&] {
    return ocs::run({arguments, static_cast<std::size_t>(count)});
  });
  // The loader's thread may still be running, and must not meet static destructors.
  std::ignore = std::fflush(nullptr);
  std::_Exit(status);
}

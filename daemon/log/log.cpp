#include "daemon/log/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "symbolizer/base/text.h"

namespace ocs::log {
namespace {

std::function<void(const Error&)> warning_sink;

void report(spdlog::level::level_enum level, std::string_view label, const Error& problem) {
  spdlog::log(level, "{}: {}", label, printable(problem.what()));
  if (!problem.hint().empty()) spdlog::log(level, "hint: {}", printable(problem.hint()));
}

}  // namespace

void start(bool verbose) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("ocsampled"));
  spdlog::set_pattern(verbose ? "%T.%e %v" : "%v");
  spdlog::set_level(verbose ? spdlog::level::debug : spdlog::level::info);
}

void debug(std::string_view message) { spdlog::debug("{}", printable(message)); }
void info(std::string_view message) { spdlog::info("{}", printable(message)); }
void warning(const Error& problem) {
  warning_sink ? warning_sink(problem) : report(spdlog::level::warn, "warning", problem);
}
void error(const Error& problem) { report(spdlog::level::err, "error", problem); }

void divert_warnings(std::function<void(const Error&)> sink) { warning_sink = std::move(sink); }

int exit_status_of(const std::function<int()>& work) {
  try {
    return work();
  } catch (const Error& problem) {
    error(problem);
  } catch (const std::bad_alloc&) {
    error(Error("out of memory", "take a shorter time range, or free some"));
  } catch (const std::exception& problem) {
    error(Error(problem.what(), "this may be a bug in ocsampled; please report it"));
  }
  return 1;
}

}  // namespace ocs::log

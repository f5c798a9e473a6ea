#include "cli/terminal/own_code_view.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "symbolizer/base/quantities.h"
#include "symbolizer/ocaml/libraries.h"

namespace ocs {
namespace {

std::string list_some(std::span<const std::string> names) {
  constexpr std::size_t kShown = 5;
  if (names.size() <= kShown + 1) return fmt::format("{}", fmt::join(names, ", "));
  return fmt::format("{} and {} more", fmt::join(names.first(kShown), ", "), names.size() - kShown);
}

}  // namespace

std::vector<std::string> show_own_code(const Profile& profile, const OwnCode& own) {
  const std::vector<std::string> modules = own.modules(profile);
  if (modules.empty()) return {"no frame is of the program's own OCaml code"};
  std::vector<std::string> libraries;
  std::ranges::remove_copy_if(own.libraries().modules, std::back_inserter(libraries),
                              ocaml::is_standard_library);
  libraries.emplace(libraries.begin(), "Stdlib");
  return {
      "the program: " + list_some(modules),
      fmt::format(
          "its libraries: {}{}", list_some(libraries),
          own.libraries().is_guess ? " (only well-known ones where no sources were found)" : "")};
}

nlohmann::json json_of_own_code(const Profile& profile, const OwnCode& own) {
  return {{"modules", own.modules(profile)},
          {"libraries", own.libraries().modules},
          {"guessed", own.libraries().is_guess}};
}

bool is_notable(const MissingCaller& missing, std::uint64_t row, std::uint64_t whole) {
  return missing.weight > row / 5 && missing.weight > whole / 100;
}

std::string show_missing_caller(const MissingCaller& missing, std::uint64_t whole) {
  const std::string share =
      percent(static_cast<double>(missing.weight) / static_cast<double>(whole));
  if (!missing.is_certain()) {
    return fmt::format(
        "{} in {}, after an indirect call in {}: a tail call may hide a caller there", share,
        missing.callee, missing.caller);
  }
  const SourceFrame& function = missing.function;
  return fmt::format(
      "{} through {}{}, which left the stack by a tail call{}", share, function.function,
      function.line == 0 ? "" : fmt::format(" ({}:{})", function.file, function.line),
      missing.callee.empty() ? "" : "; mostly in " + missing.callee);
}

nlohmann::json json_of_missing_caller(const MissingCaller& missing) {
  if (!missing.is_certain())
    return {{"weight", missing.weight}, {"closure_in", missing.caller}, {"callee", missing.callee}};
  return {{"weight", missing.weight},
          {"through", missing.function.function},
          {"file", missing.function.file},
          {"line", missing.function.line}};
}

}  // namespace ocs

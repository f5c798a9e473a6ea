#include "symbolizer/analysis/pattern.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <set>
#include <sstream>

namespace ocs {

namespace {

std::vector<std::string_view> function_names(const Profile& profile) {
  std::vector<std::string_view> names;
  for (const Function& function : profile.functions) names.emplace_back(function.name);
  return names;
}

struct Alternatives {
  std::vector<std::string> bracketed;
  std::vector<std::string> others;
};

// Splits literal names such as [Idle] off a pattern like "[Idle]|select". Within parentheses,
// square brackets remain a character class.
Alternatives split_alternatives(const std::string& text) {
  Alternatives split;
  std::istringstream parts(text);
  std::ptrdiff_t depth = 0;
  for (std::string part; std::getline(parts, part, '|');) {
    const bool is_name = depth == 0 && part.starts_with('[') && part.find(']') == part.size() - 1;
    (is_name ? split.bracketed : split.others).push_back(part);
    depth += std::ranges::count(part, '(') - std::ranges::count(part, ')');
  }
  return split;
}

// Read as a regular expression, an operator such as (|>) has an empty alternative, which would
// match every name.
bool has_empty_alternative(const std::string& text) {
  return std::ranges::any_of(std::array{"(|", "||", "|)"}, [&](const char* pair) {
    return text.find(pair) != std::string::npos;
  });
}

}  // namespace

Pattern::Pattern(std::string text, const Profile& profile)
    : Pattern(std::move(text), function_names(profile)) {}

Pattern::Pattern(std::string text, const std::vector<std::string_view>& names) {
  auto [bracketed, others] = split_alternatives(text);
  texts_ = std::move(bracketed);
  if (!texts_.empty()) {
    text = fmt::format("{}", fmt::join(others, "|"));
    if (text.empty()) return;
  }
  const std::string& whole = texts_.emplace_back(std::move(text));
  const auto contains_it = [&](std::string_view name) {
    return name.find(whole) != std::string::npos;
  };
  if (has_empty_alternative(whole) || std::ranges::any_of(names, contains_it)) return;
  auto compiled = std::make_unique<regex_t>();
  if (regcomp(compiled.get(), whole.c_str(), REG_EXTENDED | REG_NOSUB) != 0) return;
  compiled_.reset(compiled.release(), [](regex_t* regex) {
    regfree(regex);
    delete regex;
  });
}

bool Pattern::matches(const std::string& name) const {
  const auto is_in_name = [&](const std::string& text) {
    return name.find(text) != std::string::npos;
  };
  return std::ranges::any_of(texts_, is_in_name) ||
         (compiled_ && regexec(compiled_.get(), name.c_str(), 0, nullptr, 0) == 0);
}

std::string find_function(const Profile& profile, const std::string& text) {
  std::vector<std::string_view> all = function_names(profile);
  for (const SourceFrame& caller : profile.tail_callers) all.emplace_back(caller.function);
  const Pattern pattern(text, all);
  std::array<std::set<std::string>, 3> by_closeness;
  for (const std::string_view name : all) {
    if (name == text) by_closeness[0].emplace(name);
    if (name.ends_with("." + text)) by_closeness[1].emplace(name);
    if (pattern.matches(std::string(name))) by_closeness[2].emplace(name);
  }
  for (const std::set<std::string>& names : by_closeness) {
    if (names.empty()) continue;
    if (names.size() == 1) return *names.begin();
    std::vector<std::string> some(names.begin(), names.end());
    some.resize(std::min<std::size_t>(some.size(), 5));
    throw Error(fmt::format("{} functions match '{}'", names.size(), text),
                fmt::format("name one of them, such as {}", fmt::join(some, " or ")));
  }
  throw Error(fmt::format("no function in the profile matches '{}'", text),
              "ocsampled report FILE --limit 0 lists them all");
}

}  // namespace ocs

#include "symbolizer/ocaml/mangling.h"

#include <cctype>
#include <charconv>

#include "symbolizer/base/text.h"

namespace ocs::ocaml {
namespace {

constexpr std::string_view kPrefix = "caml";
constexpr std::string_view kCode = "_code";
constexpr auto kNowhere = std::string_view::npos;

bool is_upper(char c) { return std::isupper(static_cast<unsigned char>(c)) != 0; }

std::string unescape(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escape = text[0] == '$' && text.size() >= 3 &&
                        std::from_chars(&text[1], &text[1] + 2, byte, 16).ptr == &text[1] + 2;
    result += escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escape ? 3 : 1);
  }
  return result;
}

std::uint64_t take_stamp(std::string_view& name) {
  const std::size_t last = name.find_last_not_of("0123456789");
  if (last == kNowhere || last == 0 || last + 1 == name.size() || name[last] != '_') return 0;
  std::uint64_t stamp = 0;
  std::from_chars(&name[last + 1], name.end(), stamp);
  name = name.substr(0, last);
  return stamp;
}

// Parses the source position in a flambda name such as "anon_fn[main.ml:12,4--30]".
Position position_in(std::string_view name) {
  Position position;
  const char* comma = std::from_chars(&name[name.rfind(':') + 1], name.end(), position.line).ptr;
  if (comma != name.end() &&
      std::from_chars(comma + 1, name.end(), position.column).ec == std::errc())
    position.column++;
  return position;
}

// Returns the lengths of the unit name at the start of a symbol's `rest`, and of its separator.
std::pair<std::size_t, std::size_t> find_unit(std::string_view rest, const Units& units) {
  // Only OCaml 5.1 and later put dots in a symbol: after the unit, and after each enclosing -pack.
  if (std::size_t dot = rest.find('.'); dot != kNowhere) {
    while (dot + 1 < rest.size() && is_upper(rest[dot + 1]) && rest.find('.', dot + 1) != kNowhere)
      dot = rest.find('.', dot + 1);
    return {dot, 1};
  }
  std::size_t guess = kNowhere;
  for (std::size_t at = rest.rfind("__"); at != kNowhere && at > 0; at = rest.rfind("__", at - 1)) {
    if (units.contains(rest.substr(0, at))) return {at, 2};
    if (at + 2 < rest.size() && !is_upper(rest[at + 2])) guess = at;
  }
  return {guess, 2};
}

}  // namespace

std::optional<std::string_view> unit_of_label(std::string_view label, std::string_view suffix) {
  if (!label.starts_with(kPrefix) || !label.ends_with(suffix)) return std::nullopt;
  label.remove_suffix(suffix.size());
  for (const std::string_view separator : {"__", "."}) {
    if (label.size() > kPrefix.size() + separator.size() && label.ends_with(separator)) {
      return label.substr(kPrefix.size(), label.size() - kPrefix.size() - separator.size());
    }
  }
  return std::nullopt;
}

std::optional<SymbolParts> demangle(std::string_view symbol, const Units& units) {
  if (!symbol.starts_with(kPrefix) || symbol.size() == kPrefix.size()) return std::nullopt;
  const std::string_view rest = symbol.substr(kPrefix.size());
  const auto [length, separator] = find_unit(rest, units);
  if (length == kNowhere ||
      (!is_upper(rest[0]) && (rest[0] == '_' || !units.contains(rest.substr(0, length))))) {
    return std::nullopt;
  }
  std::string_view name = rest.substr(length + separator);
  // OxCaml ends a function's symbol with two numbers and "_code".
  if (std::string_view stem = name.substr(0, name.size() - std::min(name.size(), kCode.size()));
      name.ends_with(kCode) && take_stamp(stem) != 0)
    name = stem;
  const std::uint64_t stamp = take_stamp(name);
  SymbolParts parts{source_path(unescape(rest.substr(0, length))), unescape(name), stamp};
  const bool placed = starts_with_any(parts.name, {"anon_fn[", "fn["}) && parts.name.ends_with(']');
  if (placed) parts.start = position_in(parts.name);
  parts.name =
      placed || parts.name == "fun" || parts.name == "anon_fn" ? "" : as_written(parts.name);
  return parts;
}

std::string source_path(std::string_view unit) {
  constexpr std::string_view kDuneWrapper = "Dune__exe__";
  if (unit.starts_with(kDuneWrapper)) unit.remove_prefix(kDuneWrapper.size());
  std::string path;
  for (std::size_t i = 0; i < unit.size(); i++) {
    const bool nested = i + 2 < unit.size() && unit.substr(i, 2) == "__" && unit[i + 2] != '_';
    if (nested) {
      path += '.';
      i += 2;
    }
    path += nested ? static_cast<char>(std::toupper(static_cast<unsigned char>(unit[i]))) : unit[i];
  }
  return path;
}

bool is_operator(std::string_view name) {
  return name.find_first_of("!$%&*+-./:<=>?@^|~#") != kNowhere;
}

bool is_flambda_label(std::string_view label) {
  constexpr std::string_view kSuffix = "_closure";
  if (!label.ends_with(kSuffix) || label.starts_with("caml_")) return false;
  label.remove_suffix(kSuffix.size());
  return !label.empty() && label.back() >= '0' && label.back() <= '9';
}

std::string as_written(std::string_view name) {
  return is_operator(name) ? "(" + std::string(name) + ")" : std::string(name);
}

}  // namespace ocs::ocaml

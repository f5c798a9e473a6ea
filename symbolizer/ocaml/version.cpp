#include "symbolizer/ocaml/version.h"

#include <cctype>
#include <charconv>

#include "symbolizer/base/text.h"
#include "symbolizer/ocaml/mangling.h"

namespace ocs::ocaml {
namespace {

bool is_digit(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; }

AddressRange data_of_unit(const Symbols& symbols, std::string_view unit) {
  AddressRange range;
  for (const Symbol& label : symbols.ocaml_labels()) {
    if (unit_of_label(label.name, "data_begin") == unit) range.start = label.range.start;
    if (unit_of_label(label.name, "data_end") == unit) range.end = label.range.start;
  }
  return range.start != 0 && range.start < range.end ? range : AddressRange();
}

std::string_view version_in_sys(const Symbols& symbols, const DataImage& data) {
  AddressRange range = data_of_unit(symbols, "Stdlib__Sys");
  if (range.size() == 0) range = data_of_unit(symbols, "Stdlib__sys");
  // Where there is a Stdlib, a unit named Sys is the program's own, and has no version string.
  if (range.size() == 0 && !symbols.find("camlStdlib")) range = data_of_unit(symbols, "Sys");
  if (range.size() == 0) return {};
  for (ByteReader reader(data.at(range.start).take(range.size())); reader.remaining() >= 8;) {
    const Header header{reader.read<Word>()};
    const std::uint64_t bytes = header.size() * 8;
    if (header.tag() != kStringTag || bytes > 64 || bytes > reader.remaining()) continue;
    const std::string_view text = as_text(reader.take(bytes));
    if (text.size() >= 5 && is_digit(text[0]) && text[1] == '.' && is_digit(text[2]))
      return text.substr(0, text.find('\0'));
  }
  return {};
}

// A .cmxs plugin has a marshalled header, whose magic number identifies the OCaml release.
std::string_view version_of_plugin(const Symbols& symbols, const DataImage& data) {
  constexpr std::string_view kMagic = "Caml1999D";
  const std::optional<Symbol> header = symbols.find("caml_plugin_header");
  if (!header) return {};
  ByteReader reader = data.at(header->range.start);
  std::string_view text = as_text(reader.take(std::min<std::size_t>(reader.remaining(), 128)));
  const std::size_t at = text.find(kMagic);
  if (at == std::string_view::npos) return {};
  text = text.substr(at + kMagic.size(), 3);
  int magic = 0;
  std::from_chars(text.begin(), text.end(), magic);
  const auto* release = std::ranges::find(kReleases, magic, &Release::plugin_magic);
  return release == kReleases.end() ? "" : release->version;
}

// Infers the OCaml release from the symbols that each release added to the runtime. A program's C
// stubs may define a later release's function, so a symbol counts only together with the previous
// release's. The newest match is certain only if the next release has a symbol to rule it out.
std::string_view version_of_runtime(const Symbols& symbols) {
  const Release* newest = nullptr;
  for (const Release& release : kReleases) {
    const bool follows = newest == nullptr || newest + 1 == &release ||
                         newest->version.front() != release.version.front();
    if (follows && !release.new_symbol.empty() && symbols.find(release.new_symbol))
      newest = &release;
  }
  const bool proved =
      newest != nullptr && newest != &kReleases.back() && !newest[1].new_symbol.empty();
  return proved ? newest->version : "";
}

}  // namespace

std::string find_version(const Symbols& symbols, const DataImage& data) {
  std::string_view version = version_in_sys(symbols, data);
  if (version.empty()) version = version_of_plugin(symbols, data);
  if (version.empty() && symbols.find("caml_call_gc")) version = version_of_runtime(symbols);
  return std::string(version);
}

bool is_oxcaml(std::string_view version) {
  return starts_with_any(version.substr(std::min(version.find('+'), version.size())),
                         {"+ox", "+jst", "+flambda-backend", "+flambda2"});
}

const Release* release_of(std::string_view version) {
  if (is_oxcaml(version)) return nullptr;
  for (const Release& release : kReleases) {
    const std::size_t size = release.version.size();
    if (version.starts_with(release.version) &&
        (version.size() == size || !is_digit(version[size])))
      return &release;
  }
  return nullptr;
}

}  // namespace ocs::ocaml

#include "symbolizer/elf/debug_info.h"

#include <dwarf.h>
#include <fcntl.h>
#include <fmt/core.h>

namespace ocs {

Fd open_debug_file(const std::string& build_id, const std::vector<std::string>& directories) {
  if (build_id.size() < 4) return {};
  for (const std::string& directory : directories) {
    const auto path = fmt::format("{}/.build-id/{}/{}.debug", directory, build_id.substr(0, 2),
                                  build_id.substr(2));
    if (Fd fd{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)}) return fd;
  }
  return {};
}

LineTables::LineTables(const ElfFile& elf)
    : dwarf_(dwarf_begin_elf(elf.handle(), DWARF_C_READ, nullptr), dwarf_end) {
  if (!dwarf_) return;
  Dwarf_Die die;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
    Dwarf_Addr base = 0;
    AddressRange range;
    for (ptrdiff_t next = 0;
         (next = dwarf_ranges(&die, next, &base, &range.start, &range.end)) > 0;) {
      if (range.start != 0) units_.push_back({range, die});
    }
  }
  std::ranges::sort(units_, {}, [](const Unit& unit) { return unit.range.start; });
}

std::optional<SourceLine> LineTables::find(Address address) const {
  const auto after = std::ranges::upper_bound(units_, address, {},
                                              [](const Unit& unit) { return unit.range.start; });
  if (after == units_.begin() || !std::prev(after)->range.contains(address)) return std::nullopt;
  Dwarf_Die die = std::prev(after)->die;
  Dwarf_Line* line = dwarf_getsrc_die(&die, address);
  const char* file = dwarf_linesrc(line, nullptr, nullptr);
  int number = 0;
  if (file == nullptr || dwarf_lineno(line, &number) != 0 || number <= 0) return std::nullopt;
  // As the compiler was given it, which is how OCaml's debug records have it.
  std::string_view path = file;
  Dwarf_Attribute attribute;
  const char* directory = dwarf_formstring(dwarf_attr(&die, DW_AT_comp_dir, &attribute));
  if (directory != nullptr && path.starts_with(std::string(directory) + "/"))
    path.remove_prefix(std::strlen(directory) + 1);
  return SourceLine{std::string(path), static_cast<std::uint32_t>(number)};
}

}  // namespace ocs

#include "symbolizer/elf/debug_info.h"

#include <dwarf.h>

#include <cstring>

#include "symbolizer/base/text.h"
#include "symbolizer/elf/line_sections.h"

namespace ocs {
namespace {

Dwarf_Line* first_row_at(Dwarf_Die& unit, Dwarf_Line* last, Address address) {
  Dwarf_Lines* rows = nullptr;
  std::size_t count = 0;
  if (dwarf_getsrclines(&unit, &rows, &count) != 0) return last;
  // libdw sorts the end of one line sequence before the start of the next at the same address.
  const auto is_earlier = [&](std::size_t index) {
    Dwarf_Addr at = 0;
    bool ends = false;
    dwarf_lineaddr(dwarf_onesrcline(rows, index), &at);
    dwarf_lineendsequence(dwarf_onesrcline(rows, index), &ends);
    return at < address || (at == address && ends);
  };
  std::size_t low = 0;
  for (std::size_t high = count; low < high;) {
    const std::size_t middle = (low + high) / 2;
    is_earlier(middle) ? low = middle + 1 : high = middle;
  }
  return low < count ? dwarf_onesrcline(rows, low) : last;
}

}  // namespace

LineTables::LineTables(const ElfFile& elf)
    : image_(extract_line_sections(elf)),
      elf_(elf_memory(reinterpret_cast<char*>(image_.data()), image_.size()), elf_end),
      dwarf_(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr), dwarf_end) {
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

std::optional<SourceLine> LineTables::find(Address address, Address function_start) const {
  const auto after = std::ranges::upper_bound(units_, address, {},
                                              [](const Unit& unit) { return unit.range.start; });
  if (after == units_.begin() || !std::prev(after)->range.contains(address)) return std::nullopt;
  Dwarf_Die die = std::prev(after)->die;
  Dwarf_Line* line = dwarf_getsrc_die(&die, address);
  const char* file = dwarf_linesrc(line, nullptr, nullptr);
  Dwarf_Addr row = 0;
  if (file == nullptr || dwarf_lineaddr(line, &row) != 0 || row < function_start)
    return std::nullopt;
  // Of several line table rows at a function's start, the first is the function's own, and the last
  // may be that of code inlined into it.
  if (address == function_start) {
    line = first_row_at(die, line, address);
    file = dwarf_linesrc(line, nullptr, nullptr);
  }
  int number = 0;
  int column = 0;
  if (file == nullptr || dwarf_lineno(line, &number) != 0 || dwarf_linecol(line, &column) != 0 ||
      number <= 0 || base_name(file) == kNoFile) {
    return std::nullopt;
  }
  // Strip the compilation directory, to get the path as OCaml's own debug info records it.
  std::string_view path = file;
  Dwarf_Attribute attribute;
  const char* directory = dwarf_formstring(dwarf_attr(&die, DW_AT_comp_dir, &attribute));
  if (directory != nullptr && path.starts_with(std::string(directory) + "/"))
    path.remove_prefix(std::strlen(directory) + 1);
  return SourceLine{std::string(path),
                    {static_cast<std::uint32_t>(number), static_cast<std::uint32_t>(column) + 1}};
}

}  // namespace ocs

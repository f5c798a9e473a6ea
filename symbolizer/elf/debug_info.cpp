#include "symbolizer/elf/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fmt/core.h>

#include "symbolizer/base/text.h"
#include "symbolizer/elf/line_sections.h"

namespace ocs {
namespace {

// Strips the compilation directory, to get the path as OCaml's own debug info records it.
std::string relative_path(std::string_view path, Dwarf_Die& unit) {
  Dwarf_Attribute attribute;
  const char* directory = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
  const std::string prefix = directory == nullptr ? "" : std::string(directory) + "/";
  return std::string(path.substr(path.starts_with(prefix) ? prefix.size() : 0));
}

}  // namespace

LineTables::LineTables(ElfFile elf, CacheEntry cache)
    : file_(std::move(elf)), cache_(std::move(cache)) {
  ranges_ = cache_.get("line ranges", [&] { return read_ranges(); });
}

// Nearly every recording meets a unit of the C library that no earlier one did. So the cache keeps
// the sections too, which are slow to inflate.
Dwarf* LineTables::dwarf() {
  if (image_.empty()) {
    image_ = cache_.get("line sections",
                        [&] { return SharedArray<std::byte>(extract_line_sections(file_)); });
    auto* start = reinterpret_cast<char*>(const_cast<std::byte*>(image_.data()));
    elf_.reset(elf_memory(start, image_.size()), elf_end);
    dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr), dwarf_end);
  }
  return dwarf_.get();
}

SharedArray<LineTables::UnitRange> LineTables::read_ranges() {
  std::vector<UnitRange> ranges;
  Dwarf_Die die;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
    Dwarf_Addr base = 0;
    AddressRange range;
    for (ptrdiff_t next = 0;
         (next = dwarf_ranges(&die, next, &base, &range.start, &range.end)) > 0;) {
      if (range.start != 0) ranges.push_back({range, dwarf_dieoffset(&die)});
    }
  }
  std::ranges::sort(ranges, {}, [](const UnitRange& unit) { return unit.range.start; });
  return ranges;
}

LineTables::Unit LineTables::read_unit(std::uint64_t offset) {
  Dwarf_Die die;
  Dwarf_Lines* lines = nullptr;
  std::size_t count = 0;
  if (dwarf_offdie(dwarf(), offset, &die) == nullptr ||
      dwarf_getsrclines(&die, &lines, &count) != 0)
    return {};
  Unit unit;
  std::map<const char*, std::uint32_t> files;
  std::vector<Row> rows(count);
  for (std::size_t i = 0; i < count; i++) {
    Dwarf_Line* line = dwarf_onesrcline(lines, i);
    bool ends = false;
    int number = 0;
    int column = 0;
    dwarf_lineaddr(line, &rows[i].address);
    dwarf_lineendsequence(line, &ends);
    dwarf_lineno(line, &number);
    dwarf_linecol(line, &column);
    rows[i].ends_sequence = ends ? 1 : 0;
    const char* path = dwarf_linesrc(line, nullptr, nullptr);
    if (path == nullptr || number <= 0 || base_name(path) == kNoFile) continue;
    const auto [file, added] = files.try_emplace(path, files.size());
    if (added) unit.files.push_back(relative_path(path, die));
    rows[i].file = file->second;
    rows[i].position = {static_cast<std::uint32_t>(number), static_cast<std::uint32_t>(column) + 1};
  }
  unit.rows = std::move(rows);
  return unit;
}

const LineTables::Unit* LineTables::unit_at(Address address) try {
  const auto* after = std::ranges::upper_bound(
      ranges_, address, {}, [](const UnitRange& unit) { return unit.range.start; });
  if (after == ranges_.begin() || !std::prev(after)->range.contains(address)) return nullptr;
  const std::uint64_t offset = std::prev(after)->offset;
  const auto [unit, added] = units_.try_emplace(offset);
  if (added)
    unit->second = cache_.get(fmt::format("lines {}", offset), [&] { return read_unit(offset); });
  return &unit->second;
} catch (const Error&) {
  return nullptr;  // The file has been truncated since its units were listed.
}

std::optional<SourceLine> LineTables::find(Address address, Address function_start) {
  const Unit* unit = unit_at(address);
  if (unit == nullptr) return std::nullopt;
  const Row* row = std::ranges::upper_bound(unit->rows, address, {}, &Row::address);
  if (row == unit->rows.begin()) return std::nullopt;
  if (--row; row->ends_sequence != 0 || row->address < function_start) return std::nullopt;
  // Of several line table rows at a function's start, the first is the function's own, and the last
  // may be that of code inlined into it.
  while (address == function_start && row != unit->rows.begin() && row[-1].address == address &&
         row[-1].ends_sequence == 0)
    --row;
  if (!row->position) return std::nullopt;
  return SourceLine{unit->files.at(row->file), row->position};
}

}  // namespace ocs

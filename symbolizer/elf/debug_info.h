// Finds source lines in DWARF line tables. A compilation unit's table is decoded when an address in
// it is first asked for, and the cache keeps the result.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "symbolizer/base/cache_entry.h"
#include "symbolizer/base/position.h"
#include "symbolizer/elf/elf_file.h"

struct Dwarf;

namespace ocs {

struct SourceLine {
  std::string file;
  Position position{};

  bool operator==(const SourceLine&) const = default;
};

class LineTables {
 public:
  // A file without DWARF gives no lines.
  explicit LineTables(ElfFile elf, CacheEntry cache = {});

  // Returns the source line of `address`. Only a row at or after `function_start` counts, or code
  // without rows of its own would get the last line of the function before it.
  [[nodiscard]] std::optional<SourceLine> find(Address address, Address function_start);

 private:
  struct UnitRange {
    AddressRange range;
    std::uint64_t offset;     // `offset` is that of the unit's table in .debug_line.
    std::uint64_t directory;  // `directory` is where the unit's compilation directory starts.
  };
  // The units are indexed by address, as not every compiler writes .debug_aranges.
  struct Index {
    SharedArray<UnitRange> ranges;
    SharedArray<char> directories;  // Each directory ends with a zero.

    friend void transfer(auto& wire, Index& m) { wire(m.ranges, m.directories); }
  };
  struct Row {
    Address address;
    Position position;  // The position is empty for code that has no source.
    std::uint32_t file;
    std::uint32_t ends_sequence;
  };
  struct Unit {
    std::vector<std::string> files;
    SharedArray<Row> rows;  // The end of one sequence comes before the start of the next.

    friend void transfer(auto& wire, Unit& m) { wire(m.files, m.rows); }
  };

  [[nodiscard]] Index read_index() const;
  [[nodiscard]] Unit read_unit(const UnitRange& place);
  [[nodiscard]] const Unit* unit_at(Address address);

  ElfFile file_;
  CacheEntry cache_;
  Index index_;
  std::shared_ptr<Dwarf> line_sections_;
  std::map<std::uint64_t, Unit> units_;
};

}  // namespace ocs

// Finds source lines in DWARF line tables.
#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "symbolizer/base/position.h"
#include "symbolizer/elf/elf_file.h"

namespace ocs {

struct SourceLine {
  std::string file;
  Position position{};

  bool operator==(const SourceLine&) const = default;
};

class LineTables {
 public:
  // A file without DWARF gives no lines.
  explicit LineTables(const ElfFile& elf);

  // Returns the source line of `address`. Only a row at or after `function_start` counts, or code
  // without rows of its own would get the last line of the function before it.
  [[nodiscard]] std::optional<SourceLine> find(Address address, Address function_start) const;

 private:
  struct Unit {
    AddressRange range;
    Dwarf_Die die;
  };
  std::vector<std::byte> image_;
  std::unique_ptr<Elf, decltype(&elf_end)> elf_;
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf_;
  // `units_` indexes the compilation units by address, as not every compiler writes .debug_aranges.
  std::vector<Unit> units_;
};

}  // namespace ocs

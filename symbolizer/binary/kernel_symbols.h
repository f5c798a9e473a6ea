// Names the kernel's functions.
#pragma once

#include <cstdint>
#include <istream>
#include <string>
#include <string_view>
#include <vector>

namespace ocs {

class KernelSymbols {
 public:
  // Reads the format of /proc/kallsyms.
  explicit KernelSymbols(std::istream& kallsyms);

  // Returns nothing if the kernel hides its addresses from us.
  [[nodiscard]] std::string_view name(std::uint64_t address) const;

 private:
  struct Entry {
    std::uint64_t address;
    std::uint32_t name;
    std::uint32_t length;
  };
  std::vector<Entry> entries_;
  std::string names_;
};

}  // namespace ocs

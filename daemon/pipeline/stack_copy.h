// A copy of a thread's registers and stacks.
#pragma once

#include <array>
#include <cstring>
#include <map>

#include "bpf/abi/records.h"
#include "symbolizer/base/bytes.h"

namespace ocs {

struct StackCopy {
  ocs_header header{};
  ocs_registers registers{};
  std::map<std::uint64_t, std::array<std::byte, OCS_PAGE_SIZE>> pages;

  [[nodiscard]] std::size_t bytes() const { return sizeof *this + pages.size() * OCS_PAGE_SIZE; }

  [[nodiscard]] bool read(std::uint64_t address, std::span<std::byte> buffer) const {
    while (!buffer.empty()) {
      const std::size_t offset = address % OCS_PAGE_SIZE;
      const auto page = pages.find(address - offset);
      if (page == pages.end()) return false;
      const std::size_t size = std::min(buffer.size(), OCS_PAGE_SIZE - offset);
      std::memcpy(buffer.data(), &page->second.at(offset), size);
      buffer = buffer.subspan(size);
      address += size;
    }
    return true;
  }
};

}  // namespace ocs

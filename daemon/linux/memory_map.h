// Owns a shared mapping of a descriptor.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <memory>

#include "symbolizer/base/error.h"

namespace ocs {

[[nodiscard]] inline std::size_t page_bytes() { return static_cast<std::size_t>(getpagesize()); }

struct Unmap {
  std::size_t size = 0;
  void operator()(void* address) const { munmap(address, size); }
};

using MemoryMap = std::unique_ptr<void, Unmap>;

[[nodiscard]] inline MemoryMap map_shared(int fd, std::size_t size, const std::string& what) {
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (address == MAP_FAILED)
    throw system_error("cannot map " + what, "raise the limit on locked memory (ulimit -l)");
  return {address, Unmap{size}};
}

}  // namespace ocs

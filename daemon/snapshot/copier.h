// Copies a process's memory, through the descriptors of its "mem" and "pagemap" files.
#pragma once

#include "daemon/linux/memory_map.h"
#include "daemon/snapshot/steps.h"

namespace ocs {

class Copier {
 public:
  Copier(Fd memory, Fd pages) : memory_(std::move(memory)), pages_(std::move(pages)) {}

  // Faults in the buffer that a copy of `mappings` will need, so that the copy itself is fast.
  void prepare(std::span<const MappedRange> mappings) { std::ignore = fill(mappings, false); }
  // Copies the process's memory, overwriting the previous copy. The buffer has room for
  // UnstableBlocks::kMaxYoungWords more words.
  [[nodiscard]] heap::Memory copy(std::span<const MappedRange> mappings) {
    return fill(mappings, true);
  }

  // Reads the process's memory at `address`, and returns the part of `buffer` that was filled.
  [[nodiscard]] std::span<heap::Word> read(Address address, std::span<heap::Word> buffer) const;

 private:
  heap::Memory lay_out(std::span<const MappedRange> mappings);
  heap::Memory fill(std::span<const MappedRange> mappings, bool with_contents);
  void fill_run(Address address, std::span<heap::Word> words, bool present,
                bool with_contents) const;

  Fd memory_;
  Fd pages_;
  MemoryMap buffer_;
};

}  // namespace ocs

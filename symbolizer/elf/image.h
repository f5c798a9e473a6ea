// Access to an ELF file's data and code by link-time address.
#pragma once

#include <vector>

#include "symbolizer/base/shared_array.h"
#include "symbolizer/elf/elf_file.h"

namespace ocs {

// A copy of an ELF file's writable segments, where OCaml keeps its frame tables.
class DataImage {
 public:
  DataImage() = default;
  // The relative relocations are applied, so that pointers hold their link-time values. lld leaves
  // zeroes in their place.
  explicit DataImage(const ElfFile& elf);
  DataImage(Address address, std::vector<std::byte> bytes);

  // Returns a reader from `address` to the end of its segment. Throws if no segment has `address`.
  [[nodiscard]] ByteReader at(Address address) const;
  // Returns the word at `address`, or 0 if no segment has it.
  [[nodiscard]] Address word_at(Address address) const;
  [[nodiscard]] bool contains_text(std::string_view text) const;
  [[nodiscard]] std::vector<ByteReader> segments() const;
  [[nodiscard]] std::size_t size() const;

  friend void transfer(auto& wire, DataImage& m) { wire(m.blocks_); }

 private:
  struct Block {
    Address address;
    SharedArray<std::byte> bytes;

    friend void transfer(auto& wire, Block& m) { wire(m.address, m.bytes); }
  };
  std::vector<Block> blocks_;
};

// An ELF file's executable segments, read a piece at a time as they are needed.
class CodeImage {
 public:
  // Each read takes at least `piece_bytes`. The default suits a pass over all the code.
  explicit CodeImage(const ElfFile& elf, std::uint64_t piece_bytes = 96 << 10)
      : elf_(elf), piece_bytes_(piece_bytes) {}

  // Returns up to `size` bytes of code, valid until the next call. The result stops at the end of a
  // segment, and is empty outside one.
  [[nodiscard]] Bytes at(Address address, std::uint64_t size);

 private:
  const ElfFile& elf_;
  std::uint64_t piece_bytes_;
  AddressRange window_;
  std::vector<std::byte> bytes_;
};

}  // namespace ocs

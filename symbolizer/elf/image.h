// Access to an ELF file's data and code by link-time address.
#pragma once

#include <vector>

#include "symbolizer/elf/elf_file.h"

namespace ocs {

// A copy of an ELF file's writable segments, where OCaml keeps its frame tables.
class DataImage {
 public:
  DataImage() = default;
  explicit DataImage(const ElfFile& elf);
  DataImage(Address address, std::vector<std::byte> bytes);

  // Applies the relative relocations, so that pointers hold their link-time values. lld leaves
  // zeroes in their place.
  void relocate(const ElfFile& elf);

  // Returns a reader from `address` to the end of its segment. Throws if no segment has `address`.
  [[nodiscard]] ByteReader at(Address address) const;
  // Returns the word at `address`, or 0 if no segment has it.
  [[nodiscard]] Address word_at(Address address) const;
  [[nodiscard]] bool contains_text(std::string_view text) const;
  [[nodiscard]] std::vector<ByteReader> segments() const;
  [[nodiscard]] std::size_t size() const;

 private:
  struct Block {
    Address address;
    std::vector<std::byte> bytes;
  };
  std::vector<Block> blocks_;
};

// An ELF file's executable segments, read a piece at a time as they are needed.
class CodeImage {
 public:
  explicit CodeImage(const ElfFile& elf) : elf_(elf) {}

  // Returns up to `size` bytes of code, valid until the next call. The result stops at the end of a
  // segment, and is empty outside one.
  [[nodiscard]] Bytes at(Address address, std::uint64_t size);

 private:
  const ElfFile& elf_;
  AddressRange window_;
  std::vector<std::byte> bytes_;
};

}  // namespace ocs

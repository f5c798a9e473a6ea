// A file's contents by address.
#pragma once

#include <vector>

#include "symbolizer/elf/elf_file.h"

namespace ocs {

// The writable segments, where OCaml keeps its frame tables.
class DataImage {
 public:
  DataImage() = default;
  explicit DataImage(const ElfFile& elf);
  DataImage(Address address, std::vector<std::byte> bytes);

  // Makes pointers hold their link-time values. lld leaves zeroes in their place.
  void relocate(const ElfFile& elf);

  // Reads from `address` to the end of its segment. Throws if it is in none.
  [[nodiscard]] ByteReader at(Address address) const;
  [[nodiscard]] std::vector<ByteReader> segments() const;
  [[nodiscard]] std::size_t size() const;

 private:
  struct Block {
    Address address;
    std::vector<std::byte> bytes;
  };
  std::vector<Block> blocks_;
};

// The executable segments, read a piece at a time as they are needed.
class CodeImage {
 public:
  explicit CodeImage(const ElfFile& elf) : elf_(elf) {}

  // The result is valid until the next call. It is cut at the end of a segment, and empty outside
  // one.
  [[nodiscard]] Bytes at(Address address, std::uint64_t size);

 private:
  const ElfFile& elf_;
  AddressRange window_;
  std::vector<std::byte> bytes_;
};

}  // namespace ocs

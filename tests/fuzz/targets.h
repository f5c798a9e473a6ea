// Defines the targets to which the fuzzers and the property tests feed arbitrary bytes. A target
// may throw an Error, but must not crash, hang or allocate without bound.
#pragma once

#include <sys/mman.h>

#include "bpf/walker/userspace_walker.h"
#include "symbolizer/base/fd.h"
#include "symbolizer/binary/binary.h"
#include "symbolizer/binary/namer.h"

namespace ocs::fuzz {

constexpr Address kDataAddress = 0x10000;
constexpr AddressRange kCode = {0x1000, 0x9000};

// Parses `bytes` as a data segment that starts with an OCaml frame table, and returns the number of
// debug entries.
inline std::size_t read_frame_table(Bytes bytes, const ocaml::Format& format) {
  const DataImage data(kDataAddress, {bytes.begin(), bytes.end()});
  const auto tables = ocaml::parse_frame_tables(data, std::array{kDataAddress}, kCode, format);
  std::size_t entries = 0;
  for (const ocaml::Descriptor& descriptor : tables.descriptors) {
    entries += ocaml::read_debug_entries(data, tables, descriptor).size();
  }
  return entries;
}

// Unwinds a stack of zeroes with the unwind table `table`, starting from each of `addresses`.
inline void walk_table(std::span<const std::uint32_t> table, AddressRange code,
                       const std::vector<Address>& addresses) {
  static std::vector<std::uint32_t> pool(OCS_SEGMENT_WORDS);
  constexpr std::uint32_t kTable = sizeof(ocs_mapping);
  // A stack of zeroes returns to address 0, which must be unmapped so that the walk ends.
  if (table.size() >= pool.size() - kTable || code.start == 0) return;
  const ocs_mapping mapping{code.start, code.end, code.start, kTable, OCS_WALKING};
  std::memcpy(pool.data(), &mapping, sizeof mapping);
  std::ranges::copy(table, pool.begin() + kTable);
  UserspaceWalker walker(pool);
  const auto zeroes = [](std::uint64_t, std::span<std::byte> buffer) {
    std::ranges::fill(buffer, std::byte{0});
    return true;
  };
  for (const Address address : addresses) {
    std::vector<std::uint64_t> tokens;
    walker.walk({0, 1, 0, 1, 0, 0, 0}, {{}, address, 0}, zeroes, tokens);
  }
}

// Loads `bytes` as an ELF file, then symbolises and unwinds from a spread of its addresses. Returns
// the number of addresses.
inline std::size_t read_elf(Bytes bytes) {
  const Fd fd(memfd_create("input", MFD_CLOEXEC));
  if (write(fd.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) std::abort();
  const Binary binary = load_binary(ElfFile(fd.get()));

  std::vector<Address> addresses;
  for (Address address = binary.code.start; address < binary.code.end;
       address += binary.code.size() / 16 + 1) {
    addresses.push_back(address);
  }
  for (const auto& descriptor : binary.frame_tables.descriptors) {
    if (addresses.size() < 64) addresses.push_back(descriptor.call());
  }

  walk_table(binary.unwind_table, binary.code, addresses);
  const Namer name = make_namer(binary, "input", fd.get(), {});
  for (const Address address : addresses)
    name(address, std::array<std::uint32_t, 3>{OCS_NO_DETAIL, OCS_FIRST_WORD + 3, OCS_AWAITER}.at(
                      address % 3));
  return addresses.size();
}

}  // namespace ocs::fuzz

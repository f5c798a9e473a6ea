#include "symbolizer/unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdlib>
#include <map>

#include "symbolizer/unwind/dwarf_rule.h"

namespace ocs {
namespace {

// libdw replays a function's CFI from its start for each row, which is quadratic. Replaying
// kMaxReplayedBytes takes about ten seconds; coqc needs 30 million.
constexpr std::uint64_t kMaxReplayedBytes = std::uint64_t{1} << 31;

Error corrupt() { return Error("its .eh_frame section is corrupt"); }

ByteReader reader_of(const std::uint8_t* start, const std::uint8_t* end, Address address = 0) {
  return ByteReader(std::as_bytes(std::span(start, end)), address);
}

Address read_pointer(ByteReader& reader, std::uint8_t encoding) {
  const Address base = (encoding & 0x70) == DW_EH_PE_pcrel ? reader.address() : 0;
  switch (encoding & 0x0f) {
    case DW_EH_PE_sdata4:
      return base + static_cast<Address>(reader.read<std::int32_t>());
    case DW_EH_PE_udata4:
      return base + reader.read<std::uint32_t>();
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
      return base + reader.read<std::uint64_t>();
    default:
      throw corrupt();
  }
}

std::uint8_t pointer_encoding(const Dwarf_CIE& cie) {
  auto data = reader_of(cie.augmentation_data, cie.augmentation_data + cie.augmentation_data_size);
  for (const char letter : std::string_view(cie.augmentation)) {
    if (letter == 'R') return data.read<std::uint8_t>();
    if (letter == 'L') data.skip(1);
    if (letter == 'P') read_pointer(data, data.read<std::uint8_t>());
  }
  return DW_EH_PE_absptr;
}

struct Fde {
  AddressRange range;
  std::uint64_t bytes;
};

// libdw finds the CFI row for an address, but has no call that lists the FDEs' address ranges.
std::vector<Fde> list_fdes(const ElfFile& elf, const Section& section) {
  const auto index = static_cast<std::size_t>(&section - elf.sections().data());
  Elf_Data* data = elf_rawdata(elf_getscn(elf.handle(), index), nullptr);
  const auto* ident = reinterpret_cast<const unsigned char*>(elf_getident(elf.handle(), nullptr));
  if (data == nullptr) throw corrupt();

  struct Cie {
    std::uint8_t encoding;
    std::uint64_t bytes;
  };
  std::map<Dwarf_Off, Cie> cies;
  std::vector<Fde> fdes;
  Dwarf_CFI_Entry entry;
  for (Dwarf_Off offset = 0, next = 0;; offset = next) {
    const int result = dwarf_next_cfi(ident, data, true, offset, &next, &entry);
    if (result > 0) return fdes;
    if (result < 0 || next <= offset) throw corrupt();
    if (dwarf_cfi_cie_p(&entry)) {
      cies[offset] = {pointer_encoding(entry.cie), next - offset};
      continue;
    }
    const auto cie = cies.find(entry.fde.CIE_pointer);
    if (cie == cies.end()) throw corrupt();
    const auto position =
        static_cast<Address>(entry.fde.start - static_cast<std::uint8_t*>(data->d_buf));
    auto reader = reader_of(entry.fde.start, entry.fde.end, section.range.start + position);
    const Address start = read_pointer(reader, cie->second.encoding);
    const Address end = start + read_pointer(reader, cie->second.encoding & 0x0f);
    // A linker leaves the FDEs of functions that it discards at address 0.
    if (start < end && elf.code_range().contains(start) && end <= elf.code_range().end) {
      fdes.push_back({{start, end}, next - offset + cie->second.bytes});
    }
  }
}

}  // namespace

Cfi read_cfi(const ElfFile& elf) {
  Cfi cfi;
  const Section* section = elf.find_section(".eh_frame");
  if (section == nullptr) return cfi;
  std::vector<Fde> fdes = list_fdes(elf, *section);
  std::ranges::sort(fdes, {}, [](const Fde& fde) { return fde.range.start; });
  const std::unique_ptr<Dwarf_CFI, decltype(&dwarf_cfi_end)> dwarf(dwarf_getcfi_elf(elf.handle()),
                                                                   dwarf_cfi_end);
  if (!dwarf) throw corrupt();

  std::uint64_t replayed = 0;
  for (const auto& [function, bytes] : fdes) {
    if (!cfi.functions.empty() && function.start < cfi.functions.back().end) continue;
    cfi.functions.push_back(function);
    Address address = function.start;
    while (address < function.end) {
      replayed += bytes;
      if (replayed > kMaxReplayedBytes) throw Error("its .eh_frame section is too complex to read");
      Dwarf_Frame* row = nullptr;
      if (dwarf_cfi_addrframe(dwarf.get(), address, &row) != 0) break;
      const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> guard(row, std::free);
      Dwarf_Addr end = 0;
      if (dwarf_frame_info(row, nullptr, &end, nullptr) != OCS_RETURN_REGISTER || end <= address)
        break;
      cfi.rows.append(address, translate_row(row));
      address = std::min(end, function.end);
    }
    cfi.rows.append(address, kNoRule);
  }
  return cfi;
}

const AddressRange* find_function(std::span<const AddressRange> functions, Address address) {
  const auto found = std::ranges::upper_bound(functions, address, {}, &AddressRange::end);
  return found != functions.end() && found->contains(address) ? &*found : nullptr;
}

}  // namespace ocs

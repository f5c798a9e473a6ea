#include "symbolizer/elf/line_sections.h"

#include <libdeflate.h>

namespace ocs {
namespace {

constexpr std::uint64_t kMaxInflatedBytes = 512 << 20;

void append_bytes(std::vector<std::byte>& image, Bytes bytes) {
  image.insert(image.end(), bytes.begin(), bytes.end());
}

bool is_deflated(const ElfFile& elf, const Section& section, Elf64_Chdr& header) {
  if ((section.flags & SHF_COMPRESSED) == 0) return false;
  header = ByteReader(elf.read(section.offset, sizeof header)).read<Elf64_Chdr>();
  if (header.ch_size > kMaxInflatedBytes) throw Error("a debug section is too large");
  return header.ch_type == ELFCOMPRESS_ZLIB;
}

// Appends a section to the ELF `image`, inflated if zlib compressed it, and returns its new header.
Elf64_Shdr append_section(const ElfFile& elf, const Section& section,
                          std::vector<std::byte>& image) {
  image.resize((image.size() + 7) / 8 * 8);
  Elf64_Shdr added{0, SHT_PROGBITS, section.flags, 0, image.size(), 0, 0, 0, 1, 0};
  const std::vector<std::byte> bytes = elf.read(section);
  if (Elf64_Chdr header{}; is_deflated(elf, section, header)) {
    const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)>
        inflater(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    const Bytes input = ByteReader(bytes).skip(sizeof header).take(bytes.size() - sizeof header);
    image.resize(image.size() + header.ch_size);
    if (libdeflate_zlib_decompress(inflater.get(), input.data(), input.size(),
                                   image.data() + added.sh_offset, header.ch_size,
                                   nullptr) != LIBDEFLATE_SUCCESS)
      throw Error("a debug section is corrupt");
    added.sh_flags = 0;
  } else {
    append_bytes(image, bytes);
  }
  added.sh_size = image.size() - added.sh_offset;
  return added;
}

}  // namespace

std::vector<std::byte> extract_sections(const ElfFile& elf,
                                        std::initializer_list<const char*> names) {
  std::vector<const Section*> sections;
  std::size_t bytes = 4096;
  for (const char* name : names) {
    if (const Section* section = elf.find_section(name)) {
      sections.push_back(section);
      Elf64_Chdr header{};
      bytes += is_deflated(elf, *section, header) ? header.ch_size : section->range.size();
    }
  }
  if (bytes > kMaxInflatedBytes) throw Error("its debug sections are too large");
  std::vector<std::byte> image = elf.read(0, sizeof(Elf64_Ehdr));
  image.reserve(bytes);
  std::string strings(1, '\0');
  std::vector<Elf64_Shdr> headers(1);
  for (const Section* section : sections) {
    headers.push_back(append_section(elf, *section, image));
    headers.back().sh_name = static_cast<Elf64_Word>(strings.size());
    strings += section->name + '\0';
  }
  headers.push_back({0, SHT_STRTAB, 0, 0, image.size(), strings.size(), 0, 0, 1, 0});
  append_bytes(image, std::as_bytes(std::span(strings)));
  image.resize((image.size() + 7) / 8 * 8);

  auto file = ByteReader(image).read<Elf64_Ehdr>();
  file.e_phoff = file.e_phnum = 0;
  file.e_shoff = image.size();
  file.e_shentsize = sizeof(Elf64_Shdr);
  file.e_shnum = static_cast<Elf64_Half>(headers.size());
  file.e_shstrndx = static_cast<Elf64_Half>(headers.size() - 1);
  std::memcpy(image.data(), &file, sizeof file);
  append_bytes(image, std::as_bytes(std::span(headers)));
  return image;
}

}  // namespace ocs

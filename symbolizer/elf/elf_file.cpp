#include "symbolizer/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gelf.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstring>

namespace ocs {
namespace {

constexpr std::uint64_t kMaxReadBytes = 512 << 20;
constexpr Address kMaxAddress = Address{1} << 47;

Error corrupt(std::string_view part) { return Error(fmt::format("its {} is corrupt", part)); }

}  // namespace

ElfFile::ElfFile(int fd) : fd_(fd) {
  struct stat status {};
  if (fstat(fd, &status) != 0) throw system_error("it cannot be examined");
  size_ = static_cast<std::uint64_t>(status.st_size);
  read_headers();
}

ElfFile::ElfFile(std::vector<std::byte> image) : image_(std::move(image)), size_(image_.size()) {
  read_headers();
}

void ElfFile::read_headers() {
  [[maybe_unused]] static const unsigned initialised = elf_version(EV_CURRENT);
  // libelf allocates memory by the counts in the ELF header, so they are checked first.
  const auto bytes = read(0, std::min<std::uint64_t>(size_, sizeof(Elf64_Ehdr)));
  if (!as_text(bytes).starts_with(ELFMAG)) throw Error("it is not an ELF file");
  const auto header = ByteReader(bytes).read<Elf64_Ehdr>();
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
      header.e_machine != OCS_ELF_MACHINE) {
    throw Error(std::string(kOtherArchitecture));
  }
  if (header.e_phnum == PN_XNUM || (header.e_shnum == 0 && header.e_shoff != 0)) {
    throw Error("it claims more than 65,000 sections or segments");
  }
  require_in_file(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  require_in_file(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  entry_ = header.e_entry;

  elf_.reset(fd_ >= 0 ? elf_begin(fd_, ELF_C_READ, nullptr)
                      : elf_memory(reinterpret_cast<char*>(image_.data()), image_.size()));
  if (!elf_) throw corrupt("ELF header");
  read_segments();
  read_sections();
}

void ElfFile::read_segments() {
  std::size_t count = 0;
  if (elf_getphdrnum(handle(), &count) != 0) throw corrupt("program header");
  for (std::size_t i = 0; i < count; i++) {
    GElf_Phdr header;
    if (gelf_getphdr(handle(), static_cast<int>(i), &header) == nullptr)
      throw corrupt("program header");
    if (header.p_type != PT_LOAD || header.p_filesz == 0) continue;
    require_in_file(header.p_offset, header.p_filesz);
    const Address previous_end = segments_.empty() ? 0 : segments_.back().range.end;
    if (header.p_vaddr < previous_end || header.p_vaddr >= kMaxAddress)
      throw corrupt("program header");
    const Segment& segment = segments_.emplace_back(Segment{
        .range = {header.p_vaddr, header.p_vaddr + header.p_filesz},
        .offset = header.p_offset,
        .executable = (header.p_flags & PF_X) != 0,
        .writable = (header.p_flags & PF_W) != 0,
    });
    if (!segment.executable) continue;
    if (code_range_.size() == 0) code_range_.start = segment.range.start;
    code_range_.end = segment.range.end;
  }
}

void ElfFile::read_sections() {
  std::size_t count = 0;
  std::size_t names = 0;
  if (elf_getshdrnum(handle(), &count) != 0 || elf_getshdrstrndx(handle(), &names) != 0) {
    throw corrupt("section table");
  }
  for (std::size_t i = 0; i < count; i++) {
    GElf_Shdr header;
    if (gelf_getshdr(elf_getscn(handle(), i), &header) == nullptr) throw corrupt("section table");
    const std::uint64_t size = header.sh_type == SHT_NOBITS ? 0 : header.sh_size;
    if (size != 0) require_in_file(header.sh_offset, size);
    const char* name = elf_strptr(handle(), names, header.sh_name);
    if (name == nullptr || header.sh_addr >= kMaxAddress) throw corrupt("section table");
    sections_.push_back({.name = std::string(name, strnlen(name, 64)),
                         .range = {header.sh_addr, header.sh_addr + size},
                         .size_in_memory = header.sh_size,
                         .offset = header.sh_offset,
                         .type = header.sh_type,
                         .link = header.sh_link,
                         .flags = header.sh_flags});
  }
}

const Section* ElfFile::find_section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() || found->range.size() == 0 ? nullptr : &*found;
}

std::string ElfFile::build_id() const {
  const void* id = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(handle(), &id);
  if (size <= 0) return {};
  const auto* bytes = static_cast<const unsigned char*>(id);
  return fmt::format("{:02x}", fmt::join(bytes, bytes + std::min<ssize_t>(size, 64), ""));
}

DebugLink ElfFile::debug_link() const {
  GElf_Word checksum = 0;
  const char* name = dwelf_elf_gnu_debuglink(handle(), &checksum);
  return name == nullptr ? DebugLink() : DebugLink{{name, strnlen(name, NAME_MAX)}, checksum};
}

std::uint32_t ElfFile::checksum() const {
  constexpr std::uint64_t kPieceBytes = 1 << 20;
  std::uint32_t sum = 0;
  for (std::uint64_t offset = 0; offset < size_; offset += kPieceBytes) {
    const auto piece = read(offset, std::min(kPieceBytes, size_ - offset));
    sum = libdeflate_crc32(sum, piece.data(), piece.size());
  }
  return sum;
}

void ElfFile::require_in_file(std::uint64_t offset, std::uint64_t size) const {
  if (offset > size_ || size > size_ - offset)
    throw Error("it is truncated, or its headers are corrupt");
}

std::vector<std::byte> ElfFile::read(std::uint64_t offset, std::uint64_t size) const {
  if (size == 0) return {};
  require_in_file(offset, size);
  if (size > kMaxReadBytes) throw Error("one of its parts is over the limit of 512 MiB");
  if (fd_ < 0) {
    const Bytes part = std::span(image_).subspan(offset, size);
    return {part.begin(), part.end()};
  }
  std::vector<std::byte> bytes(size);
  const ssize_t got = pread(fd_, bytes.data(), size, static_cast<off_t>(offset));
  if (got < 0) throw system_error("it cannot be read");
  if (static_cast<std::uint64_t>(got) != size)
    throw Error("it was truncated while it was being read");
  return bytes;
}

}  // namespace ocs

// An ELF file for our processor, with its headers checked against its size. Contents are read and
// never mapped, since a mapped file that someone truncates raises SIGBUS.
#pragma once

#include <libelf.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "bpf/arch/arch.h"
#include "symbolizer/base/bytes.h"

namespace ocs {

// The error message for a valid ELF file that we cannot profile, such as a 32-bit one.
constexpr std::string_view kOtherArchitecture = "it is not for " OCS_PROCESSOR;

struct Segment {
  AddressRange range;  // `range` covers only the segment's bytes that are in the file.
  std::uint64_t offset = 0;
  bool executable = false;
  bool writable = false;
};

struct Section {
  std::string name;
  AddressRange range;  // `range` covers only the section's bytes that are in the file.
  std::uint64_t size_in_memory = 0;
  std::uint64_t offset = 0;
  std::uint32_t type = 0;
  std::uint32_t link = 0;
  std::uint64_t flags = 0;
};

// The name of a separate debug file, and the CRC-32 of its contents.
struct DebugLink {
  std::string name;
  std::uint32_t checksum = 0;
};

class ElfFile {
 public:
  // `ElfFile` borrows the file descriptor, and does not close it.
  explicit ElfFile(int fd);
  explicit ElfFile(std::vector<std::byte> image);

  [[nodiscard]] Elf* handle() const { return elf_.get(); }
  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  [[nodiscard]] const Section* find_section(std::string_view name) const;
  // The entry point is 0 for a library that cannot be run.
  [[nodiscard]] Address entry() const { return entry_; }
  // `code_range` spans all executable segments, from the first byte to the last.
  [[nodiscard]] AddressRange code_range() const { return code_range_; }
  // The GNU build id is in hexadecimal, or empty if the file has none.
  [[nodiscard]] std::string build_id() const;
  [[nodiscard]] DebugLink debug_link() const;
  [[nodiscard]] std::uint32_t checksum() const;

  [[nodiscard]] std::vector<std::byte> read(std::uint64_t offset, std::uint64_t size) const;
  [[nodiscard]] std::vector<std::byte> read(const Section& section) const {
    return read(section.offset, section.range.size());
  }
  [[nodiscard]] std::vector<std::byte> read_all() const { return read(0, size_); }

 private:
  void read_headers();
  void read_segments();
  void read_sections();
  void require_in_file(std::uint64_t offset, std::uint64_t size) const;

  int fd_ = -1;
  std::vector<std::byte> image_;  // `image_` holds the contents of a file that has no descriptor.
  std::uint64_t size_ = 0;
  std::unique_ptr<Elf, decltype(&elf_end)> elf_{nullptr, elf_end};
  std::vector<Segment> segments_;
  std::vector<Section> sections_;
  Address entry_ = 0;
  AddressRange code_range_;
};

}  // namespace ocs

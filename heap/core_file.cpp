#include "heap/core_file.h"

#include <elf.h>
#include <sys/procfs.h>

#include <map>
#include <optional>

namespace ocs::heap {
namespace {

constexpr std::uint64_t kMaxNoteBytes = 256 << 20;
constexpr std::uint64_t kMaxCoreSegments = 1 << 22;
constexpr Address kUserSpaceEnd = Address{1} << 56;

bool is_page_range(AddressRange range) {
  return range.start < range.end && range.end <= kUserSpaceEnd &&
         (range.start | range.end) % OCS_PAGE_SIZE == 0;
}

std::string text_in(std::span<const char> field) {
  return {field.begin(), std::ranges::find(field, '\0')};
}

class CoreParser {
 public:
  CoreParser(const FileReader& read, std::uint64_t file_bytes)
      : read_(read), file_bytes_(file_bytes) {}

  CoreFile parse() && {
    const std::vector<Elf64_Phdr> headers = read_headers();
    std::uint64_t note_bytes = 0;
    for (const Elf64_Phdr& header : headers) {
      if (header.p_type != PT_NOTE) continue;
      if (header.p_filesz > kMaxNoteBytes - note_bytes) throw Error("its notes are too large");
      note_bytes += header.p_filesz;
      read_notes(take(header.p_offset, header.p_filesz));
    }
    if (core_.threads.empty() || files_.empty())
      throw Error("it does not list its threads and mapped files",
                  "use a core file that Linux or gdb's gcore wrote");
    for (const Elf64_Phdr& header : headers) {
      if (header.p_type == PT_LOAD) add_segment(header);
    }
    list_mappings();
    return std::move(core_);
  }

 private:
  struct Mapping {
    Address end = 0;
    // gcore writes no segment for an unchanged file, so its permissions are unknown.
    std::uint32_t flags = PF_R | PF_X;
    std::optional<CoreFile::Segment> contents{};
  };

  void require_in_file(std::uint64_t offset, std::uint64_t size) const {
    if (offset > file_bytes_ || size > file_bytes_ - offset)
      throw Error("it is cut short",
                  "make it again with ulimit -c unlimited, on a disk that has room");
  }

  [[nodiscard]] std::vector<std::byte> take(std::uint64_t offset, std::uint64_t size) const {
    require_in_file(offset, size);
    return read_(offset, size);
  }

  template <typename T>
  [[nodiscard]] T take(std::uint64_t offset) const {
    return ByteReader(take(offset, sizeof(T))).read<T>();
  }

  [[nodiscard]] std::vector<Elf64_Phdr> read_headers() const {
    if (as_text(read_(0, SELFMAG)) != ELFMAG || take<Elf64_Ehdr>(0).e_type != ET_CORE) {
      throw Error("it is not a core file",
                  "unpack it if it is compressed, as with coredumpctl dump -o FILE");
    }
    const auto header = take<Elf64_Ehdr>(0);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != OCS_ELF_MACHINE)
      throw Error("it is not for " OCS_PROCESSOR,
                  "read it on a machine like the one that wrote it");
    // A count that does not fit in 16 bits is in the first section header.
    const std::uint64_t count =
        header.e_phnum == PN_XNUM ? take<Elf64_Shdr>(header.e_shoff).sh_info : header.e_phnum;
    if (count > kMaxCoreSegments) throw Error("it has too many segments");
    const std::vector<std::byte> bytes = take(header.e_phoff, count * sizeof(Elf64_Phdr));
    std::vector<Elf64_Phdr> headers;
    for (ByteReader reader(bytes); reader.remaining() != 0;)
      headers.push_back(reader.read<Elf64_Phdr>());
    return headers;
  }

  void read_notes(const std::vector<std::byte>& bytes) {
    for (ByteReader reader(bytes); reader.remaining() >= sizeof(Elf64_Nhdr);) {
      const auto header = reader.read<Elf64_Nhdr>();
      const bool is_standard = as_text(reader.take(header.n_namesz)).starts_with("CORE");
      reader.align(4);
      ByteReader note(reader.take(header.n_descsz));
      reader.align(4);
      if (is_standard && header.n_type == NT_PRSTATUS) add_thread(note.read<elf_prstatus>());
      if (is_standard && header.n_type == NT_FILE) add_files(note);
      if (!is_standard || header.n_type != NT_PRPSINFO) continue;
      const auto process = note.read<elf_prpsinfo>();
      core_.pid = static_cast<std::uint32_t>(process.pr_pid);
      core_.program = text_in(process.pr_fname);
      core_.command = text_in(process.pr_psargs);
    }
  }

  void add_thread(const elf_prstatus& status) {
    core_.threads.push_back(
        state_of(ByteReader(std::as_bytes(std::span(status.pr_reg))).read<ocs_saved_registers>()));
  }

  // An NT_FILE note has a count and a page size, then each mapping's range and page, then the
  // paths.
  void add_files(ByteReader note) {
    const auto count = note.read<std::uint64_t>();
    const auto page_bytes = note.read<std::uint64_t>();
    if (count > note.remaining()) throw Error("its list of mapped files is corrupt");
    for (ByteReader entries(note.take(count * 3 * 8)); entries.remaining() != 0;) {
      const auto range = entries.read<AddressRange>();
      const std::uint64_t offset = entries.read<std::uint64_t>() * page_bytes;
      std::string path(note.read_string());
      if (!is_page_range(range)) continue;
      mappings_[range.start].end = range.end;
      files_[range.start] = {range, offset, std::move(path)};
    }
  }

  void add_segment(const Elf64_Phdr& header) {
    require_in_file(header.p_offset, header.p_filesz);
    const AddressRange range{header.p_vaddr, header.p_vaddr + header.p_memsz};
    if (!is_page_range(range)) return;
    Mapping& mapping = mappings_[range.start];
    mapping = {std::max(mapping.end, range.end), header.p_flags};
    const std::uint64_t size =
        std::min(header.p_filesz, header.p_memsz) / OCS_PAGE_SIZE * OCS_PAGE_SIZE;
    if (size != 0) mapping.contents = {{range.start, range.start + size}, header.p_offset};
  }

  void list_mappings() {
    std::map<std::string, Address> first_pages;
    Address end = 0;
    for (const auto& [start, mapping] : mappings_) {
      if (start < std::exchange(end, std::max(end, mapping.end))) continue;
      using enum MappedRange::Kind;
      const auto file = files_.find(start);
      const bool is_whole = mapping.contents && mapping.contents->range.end == mapping.end;
      MappedRange::Kind kind = (mapping.flags & PF_R) == 0 ? kReserved : kFile;
      if (file == files_.end()) {
        // gcore writes reserved address space as if it could be read.
        kind = (mapping.flags & PF_W) != 0 ? kAnonymous : kReserved;
      } else {
        if (file->second.offset == 0 && mapping.contents)
          first_pages.try_emplace(file->second.path, start);
        const auto first_page = first_pages.find(file->second.path);
        const bool has_code = (mapping.flags & PF_X) != 0;
        if (is_whole && !has_code) kind = kStaticData;
        if (has_code && first_page != first_pages.end())
          core_.code.emplace_back(file->second).first_page = first_page->second;
      }
      core_.mappings.push_back({{start, mapping.end}, kind});
      if (mapping.contents) core_.segments.push_back(*mapping.contents);
    }
  }

  const FileReader& read_;
  const std::uint64_t file_bytes_;
  std::map<Address, Mapping> mappings_;
  std::map<Address, CoreFile::CodeFile> files_;
  CoreFile core_;
};

}  // namespace

CoreFile parse_core_file(const FileReader& read, std::uint64_t file_bytes) {
  return CoreParser(read, file_bytes).parse();
}

}  // namespace ocs::heap

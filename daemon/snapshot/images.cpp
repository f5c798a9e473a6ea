#include "daemon/snapshot/images.h"

#include <elf.h>
#include <sys/stat.h>

#include "daemon/linux/memory_map.h"
#include "daemon/snapshot/steps.h"

namespace ocs {
namespace {

// The bits of an entry of /proc/PID/pagemap.
constexpr std::uint64_t kPageInRam = 1ULL << 63;
constexpr std::uint64_t kPageInSwap = 1ULL << 62;
constexpr std::uint64_t kPageIsExclusive = 1ULL << 56;

template <typename T>
std::size_t read_at(const Fd& fd, std::uint64_t offset, std::span<T> buffer) {
  const ssize_t size =
      pread(fd.get(), buffer.data(), buffer.size_bytes(), static_cast<off_t>(offset));
  return static_cast<std::size_t>(std::max<ssize_t>(size, 0)) / sizeof(T);
}

std::vector<std::byte> read_bytes(const Fd& fd, std::uint64_t offset, std::size_t size) {
  std::vector<std::byte> bytes(size);
  bytes.resize(read_at(fd, offset, std::span(bytes)));
  return bytes;
}

void add_run(std::vector<heap::PageRun>& runs, heap::PageRun run) {
  if (runs.empty() || runs.back().range.end < run.range.start ||
      runs.back().may_be_blank != run.may_be_blank)
    runs.push_back(run);
  runs.back().range.end = run.range.end;
}

}  // namespace

std::size_t LiveImage::read(Address address, std::span<heap::Word> buffer) const {
  return read_at(memory_, address, buffer);
}

std::vector<heap::PageRun> LiveImage::used_pages(const heap::MappedRange& mapping) const {
  using enum heap::MappedRange::Kind;
  std::vector<heap::PageRun> runs;
  if (mapping.kind == kReserved || mapping.range.size() > kMaxWritableBytes) return runs;
  const std::size_t page = page_bytes();
  std::vector<std::uint64_t> entries;
  for (Address address = mapping.range.start; address < mapping.range.end;) {
    entries.assign(std::min<std::size_t>((mapping.range.end - address) / page, 1 << 16),
                   kPageInRam);
    read_at(pages_, address / page * 8, std::span(entries));
    for (const std::uint64_t entry : entries) {
      const bool may_be_blank =
          mapping.kind == kAnonymous && (entry & (kPageIsExclusive | kPageInSwap)) == 0;
      if ((entry & (kPageInRam | kPageInSwap)) != 0)
        add_run(runs, {{address, address + page}, may_be_blank});
      address += page;
    }
  }
  return runs;
}

CoreImage::CoreImage(Fd file) : file_(std::move(file)) {
  struct stat status {};
  fstat(file_.get(), &status);
  core_ = heap::parse_core_file(
      [&](std::uint64_t offset, std::size_t size) { return read_bytes(file_, offset, size); },
      static_cast<std::uint64_t>(status.st_size));
  is_sparse_ = lseek(file_.get(), 0, SEEK_HOLE) < status.st_size;
}

// The first page has the program headers and the build id. Stripping changes only the ELF header.
void CoreImage::require_same_file(const Fd& file, const heap::CoreFile::CodeFile& mapped) const {
  std::array<heap::Word, OCS_PAGE_SIZE / 8> page{};
  const Bytes dumped = std::as_bytes(std::span(page).first(read(mapped.first_page, page)));
  if (!as_text(dumped).starts_with(ELFMAG)) return;
  const std::vector<std::byte> found = read_bytes(
      file, sizeof(Elf64_Ehdr), dumped.size() - std::min(dumped.size(), sizeof(Elf64_Ehdr)));
  if (found.empty() || !as_text(dumped).substr(sizeof(Elf64_Ehdr)).starts_with(as_text(found)))
    throw Error(mapped.path + " has changed since the core file was written",
                "put the build that ran back at that path");
}

std::size_t CoreImage::read(Address address, std::span<heap::Word> buffer) const {
  const auto* segment =
      heap::find_containing(core_.segments, address, &heap::CoreFile::Segment::range);
  if (segment == nullptr) return 0;
  return read_at(file_, segment->offset + (address - segment->range.start),
                 buffer.first(std::min(buffer.size(), (segment->range.end - address) / 8)));
}

// The kernel leaves a hole for each page that was never touched. In a file that has no holes, such
// as one that came through a pipe, those pages are known only by their zeroes.
std::vector<heap::PageRun> CoreImage::used_pages(const heap::MappedRange& mapping) const {
  std::vector<heap::PageRun> runs;
  const auto* segment =
      heap::find_containing(core_.segments, mapping.range.start, &heap::CoreFile::Segment::range);
  if (segment == nullptr || mapping.kind == heap::MappedRange::Kind::kReserved) return runs;
  const AddressRange range = segment->range;
  const auto seek = [&](Address address, int whence) {
    const off_t found =
        lseek(file_.get(), static_cast<off_t>(segment->offset + (address - range.start)), whence);
    return found < 0
               ? range.end
               : std::min(range.end, range.start + (static_cast<Address>(found) - segment->offset));
  };
  for (Address start = seek(range.start, SEEK_DATA); start < range.end;) {
    const Address end = (std::max(seek(start, SEEK_HOLE), start + 1) + OCS_PAGE_SIZE - 1) /
                        OCS_PAGE_SIZE * OCS_PAGE_SIZE;
    add_run(runs, {{start - start % OCS_PAGE_SIZE, end}, !is_sparse_});
    start = seek(end, SEEK_DATA);
  }
  return runs;
}

}  // namespace ocs

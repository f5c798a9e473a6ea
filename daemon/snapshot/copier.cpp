#include "daemon/snapshot/copier.h"

#include "daemon/linux/memory_map.h"
#include "heap/unstable.h"

namespace ocs {
namespace {

// A run of pages this large is copied into huge pages, which is several times as fast.
constexpr std::size_t kLargeRunBytes = 8 << 20;

std::span<heap::Word> read_at(const Fd& fd, std::uint64_t offset, std::span<heap::Word> buffer) {
  const ssize_t size =
      pread(fd.get(), buffer.data(), buffer.size_bytes(), static_cast<off_t>(offset));
  return buffer.first(static_cast<std::size_t>(std::max<ssize_t>(size, 0)) / 8);
}

}  // namespace

std::span<heap::Word> Copier::read(Address address, std::span<heap::Word> buffer) const {
  return read_at(memory_, address, buffer);
}

heap::Memory Copier::lay_out(std::span<const MappedRange> mappings) {
  heap::Memory memory;
  std::size_t words = 0;
  for (const MappedRange& mapping : mappings) {
    // Overlaps are skipped, as a running process's mappings can change while they are listed.
    if (!memory.mapped.empty() && mapping.range.start < memory.mapped.back().end) continue;
    memory.mapped.push_back(mapping.range);
    if (!mapping.is_copied()) continue;
    // Adjacent mappings are merged into one region, as a heap block can lie across both.
    const bool anonymous = mapping.kind == MappedRange::Kind::kAnonymous;
    if (!memory.regions.empty() && memory.regions.back().range.end == mapping.range.start &&
        memory.regions.back().anonymous == anonymous) {
      memory.regions.back().range.end = mapping.range.end;
    } else {
      memory.regions.push_back({mapping.range, words, anonymous});
    }
    words += mapping.range.size() / 8;
  }
  const std::size_t needed = 8 * (words + heap::UnstableBlocks::kMaxYoungWords);
  if (needed > buffer_.get_deleter().size) {
    // The buffer is oversized in case the process grows, as only written pages take memory.
    const std::size_t size = 2 * needed + (std::size_t{1} << 30);
    void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (address == MAP_FAILED)
      throw system_error("there is no room for a copy", "raise the limit on memory (ulimit -v)");
    buffer_ = {address, Unmap{size}};
  }
  memory.words = {static_cast<heap::Word*>(buffer_.get()), words};
  return memory;
}

void Copier::fill_run(Address address, std::span<heap::Word> words, bool present,
                      bool with_contents) const {
  if (!present) {
    madvise(words.data(), words.size_bytes(), MADV_DONTNEED);
    return;
  }
  if (words.size_bytes() >= kLargeRunBytes)
    madvise(words.data(), words.size_bytes(), MADV_HUGEPAGE);
  if (!with_contents) {
    madvise(words.data(), words.size_bytes(), MADV_POPULATE_WRITE);
    return;
  }
  while (!words.empty()) {
    std::size_t done = read(address, words).size();
    // A page that cannot be read was just unmapped by the process, and is copied as zeroes.
    if (done == 0) std::ranges::fill(words.first(done = page_bytes() / 8), 0);
    words = words.subspan(done);
    address += 8 * done;
  }
}

// The copy skips pages that were never touched, such as most of a stack or of a new heap chunk.
heap::Memory Copier::fill(std::span<const MappedRange> mappings, bool with_contents) {
  heap::Memory memory = lay_out(mappings);
  // Bits 63 and 62 of a pagemap entry say that the page is in RAM or in swap.
  const auto is_present = [](std::uint64_t entry) { return entry >> 62 != 0; };
  std::vector<std::uint64_t> entries;
  for (const heap::Memory::Region& region : memory.regions) {
    for (Address address = region.range.start; address < region.range.end;) {
      entries.assign(std::min<std::size_t>((region.range.end - address) / page_bytes(), 1 << 16),
                     ~0ULL);
      if (region.anonymous) read_at(pages_, address / page_bytes() * 8, entries);
      for (auto run = entries.begin(); run != entries.end();) {
        const bool present = is_present(*run);
        const auto end = std::ranges::find(run, entries.end(), !present, is_present);
        const auto pages = static_cast<std::size_t>(end - std::exchange(run, end));
        fill_run(address, memory.from(address).first(pages * page_bytes() / 8), present,
                 with_contents);
        address += pages * page_bytes();
      }
    }
  }
  heap::Word last = 0;
  if (!memory.regions.empty() && read(memory.regions[0].range.start, {&last, 1}).empty())
    throw Error("it has exited, or has started another program", "take the snapshot sooner");
  return memory;
}

}  // namespace ocs

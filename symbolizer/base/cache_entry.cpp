#include "symbolizer/base/cache_entry.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <unordered_map>

namespace ocs {
namespace {

// A record is this header, the key and the value, each padded to a word. The checksum is the CRC-32
// of the entry's name, the key and the value.
struct RecordHeader {
  std::uint32_t checksum;
  std::uint32_t key_bytes;
  std::uint64_t value_bytes;
};

std::uint32_t add_to_checksum(std::uint32_t checksum, Bytes bytes) {
  return bytes.empty() ? checksum : libdeflate_crc32(checksum, bytes.data(), bytes.size());
}

}  // namespace

struct CacheEntry::File {
  struct StoredRecord {
    std::uint32_t checksum;
    Bytes value;
  };

  Fd fd;
  std::uint32_t name_checksum;
  std::function<bool()> is_current;
  std::shared_ptr<const void> mapping{};
  std::unordered_map<std::string_view, StoredRecord> records{};
  bool is_damaged = false;

  [[nodiscard]] std::uint32_t checksum_of(std::string_view key,
                                          std::span<const Bytes> value) const {
    std::uint32_t checksum = add_to_checksum(name_checksum, std::as_bytes(std::span(key)));
    for (const Bytes piece : value) checksum = add_to_checksum(checksum, piece);
    return checksum;
  }

  // Only the headers are read here. A record's checksum is tested when its value is needed.
  void index_records(Bytes contents) try {
    for (ByteReader reader(contents); reader.remaining() > 0;) {
      const auto header = reader.read<RecordHeader>();
      const std::string_view key = as_text(reader.take(header.key_bytes));
      reader.align(sizeof(Address));
      records.try_emplace(key, StoredRecord{header.checksum, reader.take(header.value_bytes)});
      reader.align(sizeof(Address));
    }
  } catch (const Error&) {
    is_damaged = true;
  }
};

CacheEntry::CacheEntry(Fd file, std::string_view name, std::function<bool()> is_current) {
  struct stat status {};
  if (fstat(file.get(), &status) != 0) return;
  file_ = std::make_shared<File>(File{
      std::move(file), add_to_checksum(0, std::as_bytes(std::span(name))), std::move(is_current)});
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return;
  // The mapping is private and writable, as libelf changes the headers of an image that it is lent.
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file_->fd.get(), 0);
  file_->is_damaged = start == MAP_FAILED;
  if (file_->is_damaged) return;
  file_->mapping = std::shared_ptr<void>(start, [size](void* address) { munmap(address, size); });
  file_->index_records({static_cast<const std::byte*>(start), size});
}

void CacheEntry::stop_storing() const {
  if (file_) file_->is_current = [] { return false; };
}

bool CacheEntry::is_damaged() const { return file_ && file_->is_damaged; }

std::optional<WireReader> CacheEntry::find(const std::string& key) const {
  if (!file_) return std::nullopt;
  const auto found = file_->records.find(key);
  if (found == file_->records.end()) return std::nullopt;
  const auto& [checksum, value] = found->second;
  if (file_->checksum_of(key, {&value, 1}) != checksum) {
    file_->is_damaged = true;
    return std::nullopt;
  }
  return WireReader{ByteReader(value), file_->mapping};
}

// One write appends the whole record, so several processes can add to an entry at once.
void CacheEntry::append(const std::string& key, const WireWriter& value) const {
  if (value.size() > kMaxValueBytes || file_->is_damaged || !file_->is_current()) return;
  const std::vector<Bytes> pieces = value.pieces();
  RecordHeader header{file_->checksum_of(key, pieces), static_cast<std::uint32_t>(key.size()),
                      value.size()};
  std::string padded_key = key + std::string(-key.size() % sizeof(Address), '\0');
  std::vector<iovec> parts = {{&header, sizeof header}, {padded_key.data(), padded_key.size()}};
  for (const Bytes piece : pieces)
    parts.push_back({const_cast<std::byte*>(piece.data()), piece.size()});
  const ssize_t written = writev(file_->fd.get(), parts.data(), static_cast<int>(parts.size()));
  file_->is_damaged = std::cmp_not_equal(written, sizeof header + padded_key.size() + value.size());
}

}  // namespace ocs

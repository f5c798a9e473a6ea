#include "symbolizer/base/cache_entry.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <unordered_map>

namespace ocs {
namespace {

// A record is this header, the key, the value's fields and its arrays, each padded to a word. The
// checksum is the CRC-32 of the entry's name and of all that follows the checksum in the record.
struct RecordHeader {
  std::uint32_t checksum;
  std::uint32_t key_bytes;
  std::uint32_t field_bytes;
  std::uint32_t array_bytes;
};

std::uint32_t add_to_checksum(std::uint32_t checksum, Bytes bytes) {
  return bytes.empty() ? checksum : libdeflate_crc32(checksum, bytes.data(), bytes.size());
}

Bytes take_padded(ByteReader& reader, std::uint64_t size) {
  const Bytes bytes = reader.take(size);
  reader.align(sizeof(Address));
  return bytes;
}

}  // namespace

struct CacheEntry::File {
  struct StoredRecord {
    std::uint32_t checksum;
    Bytes checked;
    Bytes fields;
    Bytes arrays;
  };

  Fd fd;
  std::uint32_t name_checksum;
  std::function<bool()> is_current;
  std::shared_ptr<const void> mapping{};
  std::unordered_map<std::string_view, StoredRecord> records{};
  bool is_damaged = false;

  // Only the headers are read here. A record's checksum is tested when its value is needed.
  void index_records(Bytes contents) try {
    for (ByteReader reader(contents); reader.remaining() > 0;) {
      const Address checked_from = reader.address() + sizeof RecordHeader::checksum;
      const auto header = reader.read<RecordHeader>();
      const std::string_view key = as_text(take_padded(reader, header.key_bytes));
      const Bytes fields = take_padded(reader, header.field_bytes);
      const Bytes arrays = take_padded(reader, header.array_bytes);
      const Bytes checked = contents.first(reader.address()).subspan(checked_from);
      records.try_emplace(key, StoredRecord{header.checksum, checked, fields, arrays});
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

bool CacheEntry::is_damaged() const { return file_ && file_->is_damaged; }

std::optional<WireReader> CacheEntry::find(const std::string& key) const {
  if (!file_) return std::nullopt;
  const auto found = file_->records.find(key);
  if (found == file_->records.end()) return std::nullopt;
  const auto& [checksum, checked, fields, arrays] = found->second;
  if (add_to_checksum(file_->name_checksum, checked) == checksum)
    return WireReader{ByteReader(fields), ByteReader(arrays), file_->mapping};
  file_->is_damaged = true;
  return std::nullopt;
}

// One write appends the whole record, so several processes can add to an entry at once.
void CacheEntry::append(const std::string& key, const WireWriter& value) const {
  if (file_->is_damaged || !file_->is_current()) return;
  static constexpr std::array<std::byte, sizeof(Address)> kZeroes{};
  std::vector<Bytes> pieces;
  const auto add_padded = [&](Bytes bytes) {
    pieces.push_back(bytes);
    pieces.push_back(Bytes(kZeroes).first(-bytes.size() % kZeroes.size()));
    return bytes.size() + pieces.back().size();
  };
  RecordHeader header{0, static_cast<std::uint32_t>(key.size()),
                      static_cast<std::uint32_t>(value.bytes.size()), 0};
  std::uint64_t size = sizeof header + add_padded(std::as_bytes(std::span(key)));
  size += add_padded(std::as_bytes(std::span(value.bytes)));
  const std::uint64_t before_arrays = size;
  for (const Bytes array : value.arrays) size += add_padded(array);
  if (size > kMaxValueBytes) return;
  header.array_bytes = static_cast<std::uint32_t>(size - before_arrays);

  const Bytes sizes = std::as_bytes(std::span(&header, 1)).subspan(sizeof header.checksum);
  header.checksum = add_to_checksum(file_->name_checksum, sizes);
  std::vector<iovec> parts = {{&header, sizeof header}};
  for (const Bytes piece : pieces) {
    header.checksum = add_to_checksum(header.checksum, piece);
    parts.push_back({const_cast<std::byte*>(piece.data()), piece.size()});
  }
  const ssize_t written = writev(file_->fd.get(), parts.data(), static_cast<int>(parts.size()));
  file_->is_damaged = std::cmp_not_equal(written, size);
}

}  // namespace ocs

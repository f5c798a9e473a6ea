#include "symbolizer/binary/unwind_table.h"

namespace ocs {
namespace {

using Words = std::vector<std::uint32_t>;

constexpr std::uint64_t kMaxCodeBytes = 256 << 20;
constexpr std::size_t kMaxRows = 8 << 20;

std::uint32_t end_of(const Words& words) { return static_cast<std::uint32_t>(words.size()); }

// Writes the call-site map or the row map of an unwind table, given its entries in address order.
class MapWriter {
 public:
  MapWriter(Words& words, std::uint32_t slots)
      : words_(words), index_(end_of(words)), slots_(slots) {
    words.resize(words.size() + slots + 1);
  }

  void add(std::uint64_t offset, std::uint32_t value) {
    start_slots_to(offset / OCS_INDEX_SLOT_BYTES);
    words_.push_back(value << OCS_INDEX_SLOT_BITS | offset % OCS_INDEX_SLOT_BYTES);
  }

  std::uint32_t finish() {
    start_slots_to(slots_);
    return index_;
  }

 private:
  void start_slots_to(std::uint64_t last) {
    for (; started_ <= last; started_++) words_[index_ + started_] = end_of(words_);
  }

  Words& words_;
  std::uint32_t index_;
  std::uint32_t slots_;
  std::uint32_t started_ = 0;
};

}  // namespace

Words encode_table(AddressRange code, const Rows& rows,
                   std::span<const ocaml::Descriptor> descriptors) {
  const std::uint64_t slots = code.size() / OCS_INDEX_SLOT_BYTES + 1;
  if (slots > kMaxCodeBytes / OCS_INDEX_SLOT_BYTES || rows.rows().size() > kMaxRows) {
    throw Error("it is over the limit of 256 MiB of code or 8 million unwind rows");
  }
  ocs_table header{};
  header.index_slots = static_cast<std::uint32_t>(slots);
  Words words(sizeof header / sizeof(std::uint32_t));

  header.rules = end_of(words);
  const auto rules = std::as_bytes(std::span(rows.rules()));
  words.resize(words.size() + rules.size() / sizeof(std::uint32_t));
  std::memcpy(&words[header.rules], rules.data(), rules.size());

  MapWriter row_map(words, header.index_slots);
  auto row = std::prev(std::ranges::upper_bound(rows.rows(), code.start, {}, &Rows::Row::start));
  for (; row != rows.rows().end() && row->start < code.end; ++row) {
    row_map.add(std::max(row->start, code.start) - code.start, row->rule);
  }
  header.rows = row_map.finish();

  if (!descriptors.empty()) {
    const bool has_callbacks = std::ranges::any_of(rows.rules(), &Rule::closure_slot);
    MapWriter call_sites(words, header.index_slots);
    for (const ocaml::Descriptor& descriptor : descriptors) {
      // The walker's fast path would pass a running callback of Lwt's, so that is left to its rule.
      if (has_callbacks && rows.at(descriptor.call()).closure_slot != 0) continue;
      call_sites.add(descriptor.call() - code.start, descriptor.frame_size);
    }
    header.call_sites = call_sites.finish();
  }
  std::memcpy(words.data(), &header, sizeof header);
  return words;
}

bool is_sound_table(std::span<const std::uint32_t> words) {
  if (words.size_bytes() < sizeof(ocs_table)) return false;
  const auto header = ByteReader(std::as_bytes(words)).read<ocs_table>();
  const auto entries_of = [&](std::size_t map) -> std::optional<std::span<const std::uint32_t>> {
    if (map + header.index_slots >= words.size()) return std::nullopt;
    const auto index = words.subspan(map, header.index_slots + std::size_t{1});
    if (!std::ranges::is_sorted(index) || index.front() == 0 || index.back() > words.size())
      return std::nullopt;
    return words.subspan(index.front(), index.back() - index.front());
  };
  const auto rows = entries_of(header.rows);
  const auto has_rule = [&](std::uint32_t entry) {
    return header.rules + ((entry >> OCS_INDEX_SLOT_BITS) + std::size_t{1}) * sizeof(ocs_rule) /
                              sizeof entry <=
           words.size();
  };
  // A frame size becomes the top 16 bits of a stack token, where other values mark a repeat or a
  // kernel address.
  const auto has_frame_size = [](std::uint32_t entry) {
    const std::uint32_t size = entry >> OCS_INDEX_SLOT_BITS;
    return size != 0 && size % 8 == 0 && size <= UINT16_MAX;
  };
  if (header.call_sites != 0) {
    const auto call_sites = entries_of(header.call_sites);
    if (!call_sites || !std::ranges::all_of(*call_sites, has_frame_size)) return false;
  }
  // The walker's search for a row needs one at address 0 to end on.
  return header.rules % OCS_LINE_WORDS == 0 && rows && std::ranges::all_of(*rows, has_rule) &&
         (rows->empty() || (words[header.rows + 1] > words[header.rows] &&
                            rows->front() % OCS_INDEX_SLOT_BYTES == 0));
}

}  // namespace ocs

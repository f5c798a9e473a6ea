#include "heap/native/buffers.h"

#include "symbolizer/ocaml/custom_blocks.h"

namespace ocs::heap {

// Without malloc's chunks, a buffer's size is known only as far as its slices reach.
Word Buffers::intern(AddressRange range, Buffer::Kind kind) {
  const auto [entry, added] = by_start_.try_emplace(range.start, buffers_.size());
  if (added) buffers_.push_back({range, kind});
  Address& end = buffers_[entry->second].range.end;
  end = std::max(end, range.end);
  return kFirstPointer + 8 * entry->second;
}

// A custom block with no finaliser cannot free memory, so a pointer in it owns nothing.
bool Buffers::may_own(Word operations) const {
  const MappedRange* finaliser =
      memory_.mapping_of(memory_(operations + 8 * ocaml::kOperationsFinaliser));
  return finaliser != nullptr && finaliser->kind == MappedRange::Kind::kFile;
}

const std::string& Buffers::identifier(Address operations) {
  const auto [entry, added] = identifiers_.try_emplace(operations);
  if (added)
    entry->second = program_.constant_at(memory_(operations + 8 * ocaml::kOperationsIdentifier));
  return entry->second;
}

std::optional<AddressRange> Buffers::find_bigarray(std::span<const Word> fields) const {
  using enum ocaml::BigarrayData::Source;
  const auto data = ocaml::bigarray_data(fields);
  if (!data || data->source == kExternal) return std::nullopt;
  AddressRange range{data->start, data->start + data->bytes};
  if (data->proxy != 0) range.start = memory_(data->proxy + 8 * ocaml::kProxyData);
  if (data->source == kMalloc) return chunks_.widen(range);
  if (data->proxy != 0)
    range.end =
        std::max(range.end, range.start + memory_(data->proxy + 8 * ocaml::kProxyMappedBytes));
  return range;
}

void Buffers::add_owned(std::span<const Word> fields, std::vector<Word>& pointers) {
  using enum Buffer::Kind;
  const Word operations = fields[ocaml::kCustomOperations];
  if (!may_own(operations)) return;
  const std::string& type = identifier(operations);
  if (type == ocaml::kBigarrayIdentifier || type == ocaml::kMappedBigarrayIdentifier) {
    if (const auto range = find_bigarray(fields)) pointers.push_back(intern(*range, kBigarray));
  } else if (type == ocaml::kChannelIdentifier && fields.size() > ocaml::kChannelStruct) {
    // Up to OCaml 5.1 the buffer is part of the struct, and both addresses are in one chunk.
    const Address channel = fields[ocaml::kChannelStruct];
    for (const Address address : {channel, memory_(channel + 8 * ocaml::kChannelBufferEnd) - 1}) {
      if (const MallocChunk* chunk = chunks_.find(address); chunk != nullptr && chunk->in_use)
        pointers.push_back(intern(chunk->range, kChannel));
    }
  } else {
    for (const Word word : fields.subspan(1)) {
      if (const MallocChunk* chunk = chunks_.allocation_at(word))
        pointers.push_back(intern(chunk->range, kOther));
    }
  }
}

}  // namespace ocs::heap

#include "heap/blocks.h"

namespace ocs::heap {

Blocks::Blocks(const Program& program, const Runtime& runtime, const Memory& copy, bool has_young)
    : memory(copy),
      release_(*program.release),
      unusable_(has_young ? std::vector<AddressRange>() : runtime.minor_heaps),
      stacks_(program, std::cref(copy), 4 * copy.words.size()) {
  for (const AddressRange& range : runtime.spaces) {
    spaces_.push_back(
        {range, static_cast<std::size_t>(memory.from(range.start).data() - memory.words.data())});
  }
}

Blocks::Target Blocks::resolve(Word value) {
  if (!ocaml::is_pointer(value)) return {Kind::kNoBlock};
  const Address address = value - 8;
  if (!last_.range.contains(address)) {
    const Space* space = find_containing(spaces_, address, &Space::range);
    if (space == nullptr)
      return {find_containing(memory.mapped, value) != nullptr ? Kind::kNoBlock : Kind::kLost};
    last_ = *space;
  }
  if (!unusable_.empty() && find_containing(unusable_, address) != nullptr) return {Kind::kLost};
  std::uint64_t offset = (address - last_.range.start) / 8;
  ocaml::Header found{memory.words[last_.first + offset]};
  if (found.tag() == ocaml::kInfixTag && found.size() <= offset)
    found = {memory.words[last_.first + (offset -= found.size())]};
  if (release_.is_static(found)) return {Kind::kNoBlock};
  if (found.size() == 0 || found.size() >= last_.range.size() / 8 - offset ||
      found.tag() == ocaml::kInfixTag || release_.is_free(found)) {
    return {Kind::kLost};
  }
  return {Kind::kBlock, Block{last_.first + offset}};
}

std::span<const Word> Blocks::children(Block block) {
  if (!release_.is_continuation(header(block))) return fields(block);
  const auto [entry, added] = continuations_.try_emplace(block);
  if (added) entry->second = stacks_.continuation(ocaml::fiber_of(fields(block)));
  return entry->second;
}

Address Blocks::address_of(Block block) const {
  const Space& space = *(std::ranges::upper_bound(spaces_, index(block), {}, &Space::first) - 1);
  return space.range.start + 8 * (index(block) - space.first + 1);
}

}  // namespace ocs::heap

#include "heap/blocks.h"

#include "symbolizer/ocaml/custom_blocks.h"

namespace ocs::heap {

Blocks::Blocks(const Program& code, const Memory& copy, Runtime found)
    : program(code), memory(copy), runtime(std::move(found)) {
  const auto first_of = [&](AddressRange range) {
    return static_cast<std::size_t>(memory.from(range.start).data() - memory.words.data());
  };
  for (const AddressRange& range : runtime.spaces) spaces_.push_back({range, first_of(range)});
  for (const AddressRange& range : runtime.minor_heaps)
    young_.push_back({first_of(range), first_of(range) + range.size() / 8});
}

// OCaml 4 allows any pointer outside its heap, even one that dangles.
Blocks::Target Blocks::resolve_outside(Word value) const {
  if (const Word buffer = (value - Buffers::kFirstPointer) / 8; buffer < buffers.all().size())
    return {Kind::kBlock, Block{memory.words.size() + buffer}};
  return {release_.has_chunks() || memory.mapping_of(value) != nullptr ? Kind::kNoBlock
                                                                       : Kind::kLost};
}

Blocks::Target Blocks::resolve_unusual(Word value) {
  if (!ocaml::is_pointer(value)) return {Kind::kNoBlock};
  // The second round is for the copy of a block that an interrupted minor collection has promoted.
  for (int round = 0; round < 2 && ocaml::is_pointer(value); round++) {
    const Space* space = space_of(value - 8);
    if (space == nullptr) return resolve_outside(value);
    std::uint64_t offset = (value - 8 - space->range.start) / 8;
    ocaml::Header found{memory.words[space->first + offset]};
    if (found.tag() == ocaml::kInfixTag && found.size() <= offset)
      found = {memory.words[space->first + (offset -= found.size())]};
    if (release_.is_static(found)) return {Kind::kNoBlock};
    const Address start = space->range.start + 8 * (offset + 1);
    if (is_whole(found.bits, space->range.end - start))
      return {Kind::kBlock, Block{space->first + offset}};
    if (found.bits != 0 || find_containing(runtime.minor_heaps, start) == nullptr) break;
    value = memory(start);
  }
  return {Kind::kLost};
}

bool Blocks::is_plausible(Word guess) {
  if (!runtime.in_heap(guess) || memory(guess - 8) == 0) return false;
  const auto [kind, block] = resolve(guess);
  if (kind != Kind::kBlock) return false;
  const ocaml::Header found = header(block);
  if (found.size() > ocaml::kMaxYoungSize && find_containing(runtime.chunks, guess) == nullptr)
    return false;
  if (found.tag() == ocaml::kFloatTag) return found.size() == 1;
  if (found.tag() == ocaml::kCustomTag)
    return !memory.from(fields(block)[ocaml::kCustomOperations]).empty();
  if (found.tag() == ocaml::kAbstractTag) return found.size() <= ocaml::kMaxYoungSize;
  return found.tag() > ocaml::kAbstractTag || std::ranges::all_of(fields(block), [&](Word field) {
           return ocaml::is_integer(field) ||
                  (memory.mapping_of(field) != nullptr && resolve(field).kind != Kind::kLost);
         });
}

std::span<const Word> Blocks::special_children(Block block) {
  const ocaml::Header found = header(block);
  if (found.tag() == ocaml::kClosureTag) return release_.closure_values(fields(block));
  if (found.tag() == ocaml::kCustomTag) {
    owned_.clear();
    buffers.add_owned(fields(block), owned_);
    return owned_;
  }
  if (found.tag() >= ocaml::kAbstractTag) return {};
  if (!release_.is_continuation(found)) return fields(block);
  const auto [entry, added] = continuations_.try_emplace(block);
  if (added)
    std::ranges::transform(held_by(block), std::back_inserter(entry->second), &Stack::Slot::value);
  return entry->second;
}

std::vector<Stack::Slot> Blocks::held_by(Block continuation) {
  Stack stack = stacks_.continuation(ocaml::fiber_of(fields(continuation)));
  std::erase_if(stack.slots,
                [](const Stack::Slot& slot) { return !ocaml::is_pointer(slot.value); });
  for (const AddressRange& fiber : stack.fibers)
    stack.slots.push_back({0, buffers.pointer_to_fiber(fiber)});
  return std::move(stack.slots);
}

AddressRange Blocks::range_of(Block block) const {
  const Space& space = *(std::ranges::upper_bound(spaces_, index(block), {}, &Space::first) - 1);
  const Address start = space.range.start + 8 * (index(block) - space.first);
  return {start, start + header(block).bytes()};
}

}  // namespace ocs::heap

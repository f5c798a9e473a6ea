#include "heap/marks.h"

#include <bit>

namespace ocs::heap {

std::optional<Block> Marks::unmarked(Word value) const {
  const auto [kind, block] = blocks_.resolve(value);
  return kind == Blocks::Kind::kBlock && !is_seen(block) ? std::optional(block) : std::nullopt;
}

void Marks::for_each_block(const std::function<void(Block)>& visit) const {
  for (std::size_t word = 0; word < seen_.bits().size(); word++) {
    for (std::uint64_t bits = seen_.bits()[word]; bits != 0; bits &= bits - 1) {
      const Block block{64 * word + static_cast<unsigned>(std::countr_zero(bits))};
      if (blocks_.as_buffer(block) == nullptr) visit(block);
    }
  }
}

void Marks::wake_ephemerons(Block marked) {
  while (const auto woken = waiting_for_.extract(marked)) to_check_.push_back(woken.mapped());
}

void Marks::mark(std::span<const Word> values) {
  const auto prefetch = [&](Block block) {
    blocks_.prefetch(block);
    seen_.prefetch(block);
  };
  blocks_.walk(values, NoTag(), prefetch,
               [&](Word value, NoTag tag) -> std::optional<std::pair<Block, NoTag>> {
                 const auto [kind, block] = resolve(value, seen_);
                 if (kind == Blocks::Kind::kNoBlock) return std::nullopt;
                 if (kind == Blocks::Kind::kBlock && is_seen(block)) {
                   shared_.insert(block);
                   return std::nullopt;
                 }
                 // Marking stops at the size of the memory copy. Only corrupt blocks overlap and so
                 // exceed it, and scanning them all could take quadratic time.
                 if (kind == Blocks::Kind::kLost || heap_bytes + blocks_.header(block).bytes() >
                                                        blocks_.memory.words.size_bytes()) {
                   lost++;
                   return std::nullopt;
                 }
                 seen_.insert(block);
                 (blocks_.as_buffer(block) == nullptr ? heap_bytes : buffer_bytes) +=
                     blocks_.bytes(block);
                 if (!waiting_for_.empty()) wake_ephemerons(block);
                 return std::pair(block, tag);
               });
}

// A guess may be stale, so a pointer that is lost under one is no sign of a damaged heap.
void Marks::add(Root& root) {
  mark(root.values);
  const std::uint64_t surely_lost = lost;
  for (const Word guess : std::exchange(root.guesses, {})) {
    if (!blocks_.is_plausible(guess)) continue;
    root.values.push_back(guess);
    mark({&guess, 1});
  }
  lost = surely_lost;
}

// One ephemeron's data can hold another's key. Each ephemeron waits for one unmarked block at a
// time, so the fixed point takes linear time.
void Marks::add_ephemeron_data(Root& root) {
  while (!to_check_.empty()) {
    Ephemeron ephemeron = to_check_.back();
    to_check_.pop_back();
    const std::span<const Word> fields = blocks_.fields(ephemeron.block);
    const std::span<const Word> keys = fields.subspan(ocaml::kEphemeronKeys);
    if (!unmarked(fields[ocaml::kEphemeronData])) continue;
    std::optional<Block> awaited;
    if (!is_seen(ephemeron.block)) awaited = ephemeron.block;
    while (!awaited && ephemeron.checked < keys.size())
      awaited = unmarked(keys[ephemeron.checked++]);
    if (awaited) {
      waiting_for_.emplace(*awaited, ephemeron);
    } else {
      root.values.push_back(fields[ocaml::kEphemeronData]);
      mark(fields.subspan(ocaml::kEphemeronData, 1));
    }
  }
}

Marks::Marks(Blocks& blocks, std::vector<Root>& roots, const Observer& observe)
    : blocks_(blocks), seen_(blocks.memory.words.size()), shared_(blocks.memory.words.size()) {
  for (const Address ephemeron : blocks.runtime.ephemerons) {
    const auto [kind, block] = blocks.resolve(ephemeron);
    if (kind == Blocks::Kind::kBlock && blocks.header(block).size() >= ocaml::kEphemeronKeys)
      to_check_.push_back({block});
  }
  std::ranges::stable_sort(roots, {}, &Root::rank);
  Root data{{"[ephemeron data]"}, Root::Rank::kEphemeron};
  for (Root& root : roots) {
    if (root.rank > data.rank) {
      add_ephemeron_data(data);
      observe(data, *this);
      std::erase_if(root.values, [&](Word value) { return !unmarked(value); });
    }
    add(root);
    observe(root, *this);
  }
  add_ephemeron_data(data);
  observe(data, *this);
  roots.insert(std::ranges::upper_bound(roots, data.rank, {}, &Root::rank), data);
}

}  // namespace ocs::heap

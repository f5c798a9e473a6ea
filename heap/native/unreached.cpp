#include "heap/native/unreached.h"

namespace ocs::heap {
namespace {

enum Use : std::uint8_t {
  kMajorHeap,
  kMinorHeap,
  kStacks,
  kMallocUnowned,
  kMallocFree,
  kFiles,
  kOtherAnonymous,
  kOwned,  // The retainers already have the buffers of reached blocks.
};
constexpr std::array kUseNames = {"[garbage or free]",       "[minor heap]",   "[thread stacks]",
                                  "[malloc, no owner]",      "[malloc, free]", "[files]",
                                  "[other anonymous memory]"};

// Splits the resident bytes by their use. Each range is moved out of the chunk or mapping around
// it.
class Ledger {
 public:
  explicit Ledger(const Blocks& blocks) : blocks_(blocks) {
    for (const MappedRange& mapping : blocks.memory.mappings)
      bytes_.at(use_of(mapping)) += blocks.residency.bytes_in(mapping.range);
    for (const auto& [range, in_use] : blocks.malloc_chunks.all())
      move(kOtherAnonymous, in_use ? kMallocUnowned : kMallocFree,
           blocks.residency.bytes_in(range));
  }

  void assign(AddressRange range, Use use) {
    const MappedRange* mapping = blocks_.memory.mapping_of(range.start);
    if (mapping == nullptr) return;
    const MallocChunk* chunk = blocks_.malloc_chunks.find(range.start);
    const Use around = chunk == nullptr ? use_of(*mapping)
                       : chunk->in_use  ? kMallocUnowned
                                        : kMallocFree;
    move(around, use, blocks_.residency.bytes_in(range));
  }

  void move(Use from, Use to, std::uint64_t bytes) {
    bytes = std::min(bytes, bytes_.at(from));
    bytes_.at(from) -= bytes;
    bytes_.at(to) += bytes;
  }

  [[nodiscard]] std::uint64_t operator[](std::size_t use) const { return bytes_.at(use); }

 private:
  static Use use_of(const MappedRange& mapping) {
    return mapping.kind == MappedRange::Kind::kAnonymous ? kOtherAnonymous : kFiles;
  }

  const Blocks& blocks_;
  std::array<std::uint64_t, kOwned + 1> bytes_{};
};

// Registers the buffers of the dead custom blocks in `range`, which the collector has yet to free.
// Where blocks do not lie end to end, as in a pool, every word is tried as a header.
void find_dead_buffers(Blocks& blocks, const Marks& marks, AddressRange range, bool is_tiled) {
  std::vector<Word> ignored;
  const std::span<const Word> words = blocks.memory.from(range.start).first(range.size() / 8);
  for (std::size_t i = 0; i < words.size();
       i += is_tiled ? ocaml::Header{words[i]}.size() + 1 : 1) {
    if (ocaml::Header{words[i]}.tag() != ocaml::kCustomTag) continue;
    const auto [kind, block] = blocks.resolve(range.start + 8 * (i + 1));
    if (kind != Blocks::Kind::kBlock || marks.is_seen(block) ||
        (!is_tiled && blocks.header(block).size() > ocaml::kMaxYoungSize))
      continue;
    blocks.buffers.add_owned(blocks.fields(block), ignored);
    ignored.clear();
  }
}

void find_dead_buffers(Blocks& blocks, const Marks& marks) {
  const Runtime& runtime = blocks.runtime;
  for (const AddressRange& chunk : runtime.chunks) find_dead_buffers(blocks, marks, chunk, true);
  for (const AddressRange& pool : runtime.pools) find_dead_buffers(blocks, marks, pool, false);
  for (const Domain& domain : runtime.domains) {
    const Address first =
        blocks.memory(domain.state + 8 * blocks.program.release->state.young_pointer);
    if (const AddressRange* heap = find_containing(runtime.minor_heaps, first);
        heap != nullptr && first % 8 == 0)
      find_dead_buffers(blocks, marks, {first, heap->end}, true);
  }
}

// Returns the mappings that hold the C stack of any thread.
std::vector<AddressRange> find_c_stacks(const Blocks& blocks) {
  const Memory& memory = blocks.memory;
  std::vector<AddressRange> stacks =
      find_ocaml_threads(blocks.program, blocks.runtime.domains, std::cref(memory), memory.mappings)
          .c_stacks;
  for (const ThreadState& thread : memory.threads) {
    const MappedRange* mapping = memory.mapping_of(thread.stack_pointer());
    if (mapping != nullptr && !blocks.program.safe_points.is_compiled(thread.registers.pc) &&
        blocks.malloc_chunks.find(thread.stack_pointer()) == nullptr)
      stacks.push_back(mapping->range);
  }
  merge_ranges(stacks);
  return stacks;
}

}  // namespace

std::vector<Retainer> account_for_unreached(Blocks& blocks, const Marks& marks,
                                            const RetainerTree::Reached& reached,
                                            std::span<const AddressRange> fibers) {
  const Runtime& runtime = blocks.runtime;
  const MallocChunks& chunks = blocks.malloc_chunks;
  Ledger ledger(blocks);
  for (const auto* ranges : {&runtime.chunks, &runtime.pools, &reached.unlisted_blocks}) {
    for (const AddressRange& range : *ranges) ledger.assign(chunks.widen(range), kMajorHeap);
  }
  for (const AddressRange& range : runtime.minor_heaps)
    ledger.assign(chunks.widen(range), kMinorHeap);
  for (const AddressRange& range : fibers) ledger.assign(chunks.widen(range), kStacks);
  for (const AddressRange& range : find_c_stacks(blocks)) ledger.assign(range, kStacks);
  ledger.move(kMajorHeap, kOwned, reached.major_bytes);
  ledger.move(kMinorHeap, kOwned, reached.minor_bytes);

  find_dead_buffers(blocks, marks);
  for (std::size_t i = 0; i < blocks.buffers.all().size(); i++) {
    const bool is_reached = marks.is_seen(Block{blocks.memory.words.size() + i});
    ledger.assign(blocks.buffers.all()[i].range, is_reached ? kOwned : kMajorHeap);
  }
  std::vector<Retainer> rows;
  for (std::size_t use = 0; use < kUseNames.size(); use++) {
    if (ledger[use] != 0)
      rows.push_back({.label = {kUseNames.at(use)}, .sizes = {.resident = ledger[use]}});
  }
  return rows;
}

}  // namespace ocs::heap

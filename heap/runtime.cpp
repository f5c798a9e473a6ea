#include "heap/runtime.h"

#include <unordered_set>

#include "symbolizer/ocaml/structures.h"

namespace ocs::heap {
namespace {

// Visits the nodes of a linked list until `visit` returns false. `seen` ends a corrupt cycle.
template <typename Visit>
void walk_list(const Memory& memory, Address first, std::size_t link,
               std::unordered_set<Address>& seen, Visit visit) {
  for (Address node = first; !memory.from(node).empty() && seen.insert(node).second && visit(node);
       node = memory(node + 8 * link))
    continue;
}

// Sorts the ranges, and drops any that is malformed, overlaps an earlier one or was not copied.
void keep_sound(std::vector<AddressRange>& ranges, const Memory& memory) {
  std::ranges::sort(ranges, {}, &AddressRange::start);
  Address end = 0;
  std::erase_if(ranges, [&](const AddressRange& range) {
    const bool sound = range.start >= end && range.start < range.end && range.end % 8 == 0 &&
                       memory.from(range.start).size() >= range.size() / 8;
    if (sound) end = range.end;
    return !sound;
  });
}

class HeapFinder {
 public:
  HeapFinder(const Program& program, const Memory& memory, Runtime& runtime)
      : program_(program), memory_(memory), runtime_(runtime) {}

  void add_ocaml4() {
    add_ephemerons(memory_(program_.ephemerons));
    // The runtime keeps its list of heap chunks in address order, so a step back ends the loop.
    for (Address chunk = memory_(program_.first_chunk), last = 0; chunk > last;) {
      const Address head = chunk - 8 * program_.release->chunk_head;
      runtime_.chunks.push_back({chunk, chunk + memory_(head + 8 * ocaml::kChunkSize)});
      last = std::exchange(chunk, memory_(head + 8 * ocaml::kChunkNext));
    }
    runtime_.spaces = runtime_.chunks;
    std::ranges::copy(runtime_.minor_heaps, std::back_inserter(runtime_.spaces));
  }

  void add_ocaml5() {
    for (const Domain& domain : runtime_.domains) {
      const Address heap = memory_(domain.state + 8 * program_.release->state.shared_heap);
      for (std::size_t list = 0; list < ocaml::kSharedHeapPoolLists; list++)
        add_pools(memory_(heap + 8 * list), domain.state);
      for (std::size_t list = 0; list < ocaml::kSharedHeapLargeLists; list++)
        add_large_blocks(memory_(heap + 8 * (ocaml::kSharedHeapPoolLists + list)));
      const Address info = memory_(domain.state + 8 * program_.release->ephemeron_info());
      for (const std::size_t list : ocaml::kEphemeronLists)
        add_ephemerons(memory_(info + 8 * list));
    }
    // The lists of pools with no owner start at static variables, which have no symbols.
    for (const auto [start, end] : program_.variables) {
      const std::span<const Word> words = memory_.from(start & ~7ULL);
      for (const Word word : words.first(std::min(words.size(), (end - start) / 8))) {
        if (word % OCS_PAGE_SIZE == 0 && find_containing(runtime_.minor_heaps, word) == nullptr)
          add_pools(word, 0);
      }
    }
    for (const Memory::Region& region : memory_.regions) {
      if (region.anonymous) runtime_.spaces.push_back(region.range);
    }
  }

 private:
  void add_ephemerons(Word first) {
    walk_list(memory_, first, ocaml::kEphemeronLink, seen_, [&](Address ephemeron) {
      runtime_.ephemerons.push_back(ephemeron);
      return true;
    });
  }

  void add_pools(Address first, Address owner) {
    walk_list(memory_, first, ocaml::kPoolNext, seen_, [&](Address pool) {
      if (pool % OCS_PAGE_SIZE != 0 || memory_(pool + 8 * ocaml::kPoolOwner) != owner) return false;
      runtime_.pools.push_back({pool, pool + 8 * ocaml::kPoolWords});
      return true;
    });
  }

  void add_large_blocks(Address first) {
    walk_list(memory_, first, ocaml::kLargeNext, seen_, [&](Address large) {
      const Address header = large + 8 * ocaml::kLargeHeadWords;
      runtime_.chunks.push_back({header, header + ocaml::Header{memory_(header)}.bytes()});
      return true;
    });
  }

  const Program& program_;
  const Memory& memory_;
  Runtime& runtime_;
  std::unordered_set<Address> seen_;
};

}  // namespace

Runtime find_runtime(const Program& program, const Memory& memory) {
  const ocaml::StateLayout& layout = program.release->state;
  Runtime runtime;
  runtime.domains = find_domains(program, std::cref(memory), memory.mappings);
  for (const Domain& domain : runtime.domains) {
    runtime.minor_heaps.push_back({memory(domain.state + 8 * layout.young_start),
                                   memory(domain.state + 8 * layout.young_end())});
  }
  keep_sound(runtime.minor_heaps, memory);
  HeapFinder finder(program, memory, runtime);
  program.has_domains() ? finder.add_ocaml5() : finder.add_ocaml4();
  for (auto* ranges : {&runtime.spaces, &runtime.chunks, &runtime.pools})
    keep_sound(*ranges, memory);
  merge_ranges(runtime.pools);
  return runtime;
}

}  // namespace ocs::heap

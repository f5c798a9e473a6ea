#include "heap/runtime.h"

#include <set>
#include <unordered_set>

#include "bpf/abi/ocaml5.h"

namespace ocs::heap {
namespace {

// From 5.3 on, the tables of domains and of threads are allocated, and are this long at most.
constexpr std::size_t kTableWords = 8192;
constexpr std::size_t kMaxTables = 8192;

// Returns the addresses that may be those of domains or threads. The runtime's pointers to them are
// static, with no symbol in a stripped file, so the result has whatever any of its variables points
// to, directly or through a table.
std::set<Address> find_candidates(const Program& program, const Memory& memory) {
  std::set<Address> candidates;
  const auto add = [&](Word word) {
    if (!memory.from(word).empty()) candidates.insert(word);
  };
  for (const auto [start, end] : program.variables) {
    for (Address address = start & ~7ULL; address < end && !memory.from(address).empty();
         address += 8)
      add(memory(address));
  }
  if (!program.has_domains() || candidates.size() > kMaxTables) return candidates;
  Address scanned_to = 0;
  for (const Address table : std::set(candidates)) {
    for (Address address = std::max(table, scanned_to); address < table + 8 * kTableWords;
         address += 8)
      add(memory(address));
    scanned_to = table + 8 * kTableWords;
  }
  return candidates;
}

Address heap_statistics(const Program& program, const Memory& memory, Address state) {
  return memory(state + 8 * program.release->state.shared_heap) + 8ULL * OCS_HEAP_OWNER;
}

// A thread starts with its Thread.t, which is a record of three fields, and is in a ring.
bool is_thread(const Memory& memory, Address thread) {
  const ocaml::Header header{memory(memory(thread) - 8)};
  return memory(memory(thread + 8) + 16) == thread && memory(memory(thread + 16) + 8) == thread &&
         header.size() == 3 && header.tag() == 0 && memory(memory(thread)) % 2 == 1;
}

void add_threads(const Program& program, const Memory& memory, const std::set<Address>& candidates,
                 Runtime& runtime) {
  std::unordered_set<Address> seen;
  for (const Address first : candidates) {
    for (Address thread = first; is_thread(memory, thread) && seen.insert(thread).second;
         thread = memory(thread + 8)) {
      // In OCaml 5, the domain's index follows both the ring's links and the shared heap.
      for (Runtime::Domain& domain : runtime.domains) {
        const Word index = memory(domain.state + 8 * (program.release->state.shared_heap + 1));
        if (program.has_domains() && static_cast<std::uint32_t>(index ^ memory(thread + 24)) != 0)
          continue;
        domain.threads.push_back(thread);
        break;
      }
    }
  }
}

void add_ephemerons(const Memory& memory, Word first, std::unordered_set<Address>& found) {
  for (Word each = first; ocaml::is_pointer(each) && found.insert(each).second; each = memory(each))
    continue;
}

// Returns the chunks of OCaml 4's major heap, or none if one of them cannot be read.
std::vector<AddressRange> read_chunks(const Program& program, const WordReader& read) {
  std::vector<AddressRange> chunks;
  // The runtime keeps its list of heap chunks in address order, so a step back ends the loop.
  for (Address chunk = read(program.first_chunk), last = 0; chunk > last;) {
    const Address head = chunk - 8 * program.release->chunk_head;
    const Word size = read(head + 16);
    if (size == 0) return {};
    chunks.push_back({chunk, chunk + size});
    last = std::exchange(chunk, read(head + 24));
  }
  return chunks;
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

}  // namespace

Runtime find_runtime(const Program& program, const Memory& memory, const WordReader& read) {
  const ocaml::Release& release = *program.release;
  const std::set<Address> candidates = find_candidates(program, memory);
  Runtime runtime;
  std::unordered_set<Address> ephemerons;
  if (program.has_domains()) {
    for (const Address state : candidates) {
      const Address statistics = heap_statistics(program, memory, state);
      if (memory(statistics) != state) continue;
      runtime.domains.push_back({state});
      runtime.major_bytes += 8 * (memory(statistics + 8) + memory(statistics + 48));
      const Address lists = memory(state + 8 * (release.roots.local_roots + 1));
      for (const Address list : {lists, lists + 8})
        add_ephemerons(memory, memory(list), ephemerons);
    }
    for (const Memory::Region& region : memory.regions) {
      if (region.anonymous) runtime.spaces.push_back(region.range);
    }
  } else if (memory(program.state) != 0) {
    runtime.domains.push_back({memory(program.state)});
    add_ephemerons(memory, memory(program.ephemerons), ephemerons);
    runtime.spaces = read_chunks(program, std::cref(memory));
    // A heap chunk that is newer than the memory copy breaks the copied list of chunks, and would
    // hide those after it. The list is then read from the live process.
    if (runtime.spaces.empty()) runtime.spaces = read_chunks(program, read);
    if (runtime.spaces.empty())
      throw Error("its heap was being resized while it was read", "try again, or use --pause");
    for (const AddressRange& chunk : runtime.spaces) runtime.major_bytes += chunk.size();
  }
  if (runtime.domains.empty())
    throw Error("its OCaml runtime has not started, or has ended", "try again while it runs");
  for (const Runtime::Domain& domain : runtime.domains) {
    const Address start = domain.state + 8 * release.state.young_start;
    runtime.minor_heaps.push_back({memory(start), memory(start + 8)});
    if (!program.has_domains()) runtime.spaces.push_back(runtime.minor_heaps.back());
  }
  keep_sound(runtime.spaces, memory);
  keep_sound(runtime.minor_heaps, memory);
  add_threads(program, memory, candidates, runtime);
  runtime.ephemerons.assign(ephemerons.begin(), ephemerons.end());
  return runtime;
}

Word read_minor_cycle(const Program& program, const Runtime& runtime, const WordReader& read) {
  Word sum = 0;
  for (const Runtime::Domain& domain : runtime.domains)
    sum += read(domain.state + 8 * program.release->state.minor_words);
  return sum;
}

}  // namespace ocs::heap

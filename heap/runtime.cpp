#include "heap/runtime.h"

#include <set>
#include <unordered_set>

#include "symbolizer/ocaml/structures.h"

namespace ocs::heap {
namespace {

// The search for tables of domains and threads is skipped if there are more candidates than this.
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
    for (Address address = std::max(table, scanned_to);
         address < table + 8 * ocaml::kMaxDomainTableWords; address += 8)
      add(memory(address));
    scanned_to = table + 8 * ocaml::kMaxDomainTableWords;
  }
  return candidates;
}

// Returns whether an address looks like a thread of the Thread library: it is in a doubly linked
// ring, and points to a Thread.t.
bool is_thread(const Memory& memory, Address thread) {
  const auto next = [&](Address each) { return memory(each + 8 * ocaml::kThreadNext); };
  const auto previous = [&](Address each) { return memory(each + 8 * ocaml::kThreadPrevious); };
  const Word descriptor = memory(thread + 8 * ocaml::kThreadDescriptor);
  const ocaml::Header header{memory(descriptor - 8)};
  return previous(next(thread)) == thread && next(previous(thread)) == thread &&
         header.size() == ocaml::kThreadDescriptorSize && header.tag() == 0 &&
         ocaml::is_integer(memory(descriptor + 8 * ocaml::kThreadDescriptorId));
}

bool is_in_domain(const Program& program, const Memory& memory, Address thread, Address state) {
  const auto int_at = [&](Address address) { return static_cast<std::uint32_t>(memory(address)); };
  return !program.has_domains() || int_at(thread + 8 * ocaml::kThreadDomainIndex) ==
                                       int_at(state + 8 * program.release->state.domain_index());
}

void add_threads(const Program& program, const Memory& memory, const std::set<Address>& candidates,
                 Runtime& runtime) {
  std::unordered_set<Address> seen;
  for (const Address first : candidates) {
    for (Address thread = first; is_thread(memory, thread) && seen.insert(thread).second;
         thread = memory(thread + 8 * ocaml::kThreadNext)) {
      for (Runtime::Domain& domain : runtime.domains) {
        if (!is_in_domain(program, memory, thread, domain.state)) continue;
        domain.threads.push_back(thread);
        break;
      }
    }
  }
}

void add_ephemerons(const Memory& memory, Word first, std::unordered_set<Address>& found) {
  for (Word each = first; ocaml::is_pointer(each) && found.insert(each).second;
       each = memory(each + 8 * ocaml::kEphemeronLink))
    continue;
}

// Returns the chunks of OCaml 4's major heap, or none if one of them cannot be read.
std::vector<AddressRange> read_chunks(const Program& program, const WordReader& read) {
  std::vector<AddressRange> chunks;
  // The runtime keeps its list of heap chunks in address order, so a step back ends the loop.
  for (Address chunk = read(program.first_chunk), last = 0; chunk > last;) {
    const Address head = chunk - 8 * program.release->chunk_head;
    const Word size = read(head + 8 * ocaml::kChunkSize);
    if (size == 0) return {};
    chunks.push_back({chunk, chunk + size});
    last = std::exchange(chunk, read(head + 8 * ocaml::kChunkNext));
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
      const Address heap = memory(state + 8 * release.state.shared_heap);
      if (memory(heap + 8 * ocaml::kSharedHeapDomain) != state) continue;
      runtime.domains.push_back({state});
      runtime.major_bytes += 8 * (memory(heap + 8 * ocaml::kSharedHeapPoolWords) +
                                  memory(heap + 8 * ocaml::kSharedHeapLargeWords));
      const Address info = memory(state + 8 * release.ephemeron_info());
      for (const std::size_t list : ocaml::kEphemeronLists)
        add_ephemerons(memory, memory(info + 8 * list), ephemerons);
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
    runtime.minor_heaps.push_back({memory(domain.state + 8 * release.state.young_start),
                                   memory(domain.state + 8 * release.state.young_end())});
    if (release.has_chunks()) runtime.spaces.push_back(runtime.minor_heaps.back());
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

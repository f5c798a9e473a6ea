#include "heap/domains.h"

#include <set>
#include <unordered_set>

#include "symbolizer/ocaml/structures.h"

namespace ocs::heap {
namespace {

// The search for tables of domains and threads is skipped if there are more candidates than this.
constexpr std::size_t kMaxTables = 8192;

// Returns whether an address is that of a running domain's Caml_state: its heap points back to it.
bool is_domain(const Program& program, const WordReader& read, Address state) {
  const Address heap = read(state + 8 * program.release->state.shared_heap);
  return ocaml::is_pointer(heap) && read(heap + 8 * ocaml::kSharedHeapDomain) == state;
}

// Returns whether an address looks like a thread of the Thread library: it is in a doubly linked
// ring, and points to a Thread.t.
bool is_thread(const WordReader& read, Address thread) {
  const auto next = [&](Address each) { return read(each + 8 * ocaml::kThreadNext); };
  const auto previous = [&](Address each) { return read(each + 8 * ocaml::kThreadPrevious); };
  if (previous(next(thread)) != thread || next(previous(thread)) != thread) return false;
  Word descriptor = read(thread + 8 * ocaml::kThreadDescriptor);
  // During a minor collection, a Thread.t may be a forwarding pointer to its copy.
  if (read(descriptor - 8) == 0) descriptor = read(descriptor);
  const ocaml::Header header{read(descriptor - 8)};
  return header.size() == ocaml::kThreadDescriptorSize && header.tag() == 0 &&
         ocaml::is_integer(read(descriptor + 8 * ocaml::kThreadDescriptorId));
}

// Returns the addresses that may be those of domains or threads. The runtime's pointers to them are
// static, with no symbol in a stripped file, so the result has whatever any of its variables points
// to, directly or through a table.
std::set<Address> find_candidates(const Program& program, const WordReader& read,
                                  const std::vector<MappedRange>& mappings) {
  const auto is_data = [&](Address address) {
    const MappedRange* mapping = find_containing(mappings, address, &MappedRange::range);
    return address % 8 == 0 && mapping != nullptr && mapping->is_copied();
  };
  std::set<Address> candidates;
  const auto add_words = [&](Address start, Address end) {
    for (Address address = start; address < end && is_data(address); address += 8) {
      if (const Word word = read(address); word != 0 && is_data(word)) candidates.insert(word);
    }
  };
  for (const auto [start, end] : program.variables) add_words(start & ~7ULL, end);
  if (!program.has_domains() || candidates.size() > kMaxTables) return candidates;
  Address scanned_to = 0;
  // Other variables point into the heap, where following every word would take up to 100 ms.
  const auto starts_with_main_domain = [&](Address table) {
    if (table % OCS_PAGE_SIZE == 0 &&
        read(table + 8 * ocaml::kPoolSizeClass) < ocaml::kMaxPooledWords &&
        is_domain(program, read, read(table + 8 * ocaml::kPoolOwner)))
      return false;
    for (std::size_t i = 0; i < ocaml::kDomainTableHeadWords; i++) {
      const Word word = read(table + 8 * i);
      if (is_data(word) && (is_domain(program, read, word) || is_thread(read, word))) return true;
    }
    return false;
  };
  for (const Address table : std::set(candidates)) {
    if (!starts_with_main_domain(table)) continue;
    const Address end = table + 8 * ocaml::kMaxDomainTableWords;
    add_words(std::max(table, std::exchange(scanned_to, end)), end);
  }
  return candidates;
}

void add_threads(const Program& program, const WordReader& read,
                 const std::set<Address>& candidates, std::vector<Domain>& domains) {
  const auto int_at = [&](Address address) { return static_cast<std::uint32_t>(read(address)); };
  std::unordered_set<Address> seen;
  for (const Address first : candidates) {
    for (Address thread = first; is_thread(read, thread) && seen.insert(thread).second;
         thread = read(thread + 8 * ocaml::kThreadNext)) {
      const auto domain = std::ranges::find_if(domains, [&](const Domain& each) {
        return !program.has_domains() ||
               int_at(thread + 8 * ocaml::kThreadDomainIndex) ==
                   int_at(each.state + 8 * program.release->state.domain_index());
      });
      if (domain != domains.end()) domain->threads.push_back(thread);
    }
  }
}

}  // namespace

std::vector<Domain> find_domains(const Program& program, const WordReader& read,
                                 const std::vector<MappedRange>& mappings) {
  const ocaml::StateLayout& layout = program.release->state;
  const std::set<Address> candidates = find_candidates(program, read, mappings);
  std::vector<Domain> domains;
  if (program.has_domains()) {
    for (const Address state : candidates) {
      if (is_domain(program, read, state)) domains.push_back({state});
    }
    std::ranges::stable_sort(domains, {}, [&](const Domain& domain) {
      return static_cast<std::uint32_t>(read(domain.state + 8 * layout.domain_id()));
    });
  } else if (read(program.state) != 0 && read(program.first_chunk) != 0) {
    domains.push_back({read(program.state)});
  }
  if (domains.empty())
    throw Error("its OCaml runtime has not started, or has ended", "try again while it runs");
  add_threads(program, read, candidates, domains);
  return domains;
}

// Before it first saves its stack, the record of a domain's first thread has whatever malloc left
// there.
bool has_saved_stack(const Program& program, const WordReader& read, Address thread) {
  const ocaml::StackFields& fields = program.release->thread_fields();
  const Address anchor = read(thread + 8 * fields.anchor);
  return anchor != 0 &&
         (!program.release->has_fibers() ||
          read(anchor + 8 * ocaml::kCStackLinkFiber) == read(thread + 8 * fields.stack));
}

OcamlThreads find_ocaml_threads(const Program& program, std::span<const Domain> domains,
                                const WordReader& read, const std::vector<MappedRange>& mappings) {
  OcamlThreads found;
  const auto stack_of = [&](Address base, const ocaml::StackFields& fields) {
    return find_containing(mappings, read(base + 8 * fields.anchor), &MappedRange::range);
  };
  std::set<const MappedRange*> stacks;
  std::set<const MappedRange*> lock_holders;
  for (const auto& [state, threads] : domains) {
    found.states.push_back(state);
    lock_holders.insert(stack_of(state, program.release->roots));
    for (const Address thread : threads) {
      if (has_saved_stack(program, read, thread))
        stacks.insert(stack_of(thread, program.release->thread_fields()));
    }
  }
  lock_holders.erase(nullptr);
  stacks.erase(nullptr);
  stacks.insert(lock_holders.begin(), lock_holders.end());
  for (const MappedRange* stack : stacks) found.c_stacks.push_back(stack->range);
  for (const MappedRange* stack : lock_holders) found.lock_holders.push_back(stack->range);
  return found;
}

}  // namespace ocs::heap

#include "symbolizer/ocaml/thread_state.h"

#include "symbolizer/ocaml/structures.h"

namespace ocs {
namespace {

// Most of the words that the search follows are no pointers, and are not worth a read.
template <std::size_t kCount>
auto words_at(const ProcessReader& read, Address address) {
  return read_words<kCount>(read, ocaml::is_pointer(address) ? address : 0);
}

}  // namespace

std::optional<ThreadDomain> read_thread_domain(const ProcessReader& read,
                                               const ProcessRuntime& runtime,
                                               Address thread_locals) {
  const ocaml::Release& release = *runtime.release;
  const auto field = [&](Address base, std::size_t index) {
    return base == 0 ? 0 : words_at<1>(read, base + 8 * index)[0];
  };
  if (!release.state.has_domains())
    return ThreadDomain{.holder_stack =
                            field(field(runtime.symbols.state, 0), release.roots.anchor)};
  // The thread-local Caml_state is null in a blocking call, but the pointer to the record stays.
  for (const Address record : words_at<OCS_THREAD_LOCAL_WORDS>(read, thread_locals)) {
    for (const Address state : words_at<ocaml::kDomainRecordHeadWords>(read, record)) {
      const Address heap = field(state, release.state.shared_heap);
      if (heap == 0 || field(heap, ocaml::kSharedHeapDomain) != state) continue;
      return ThreadDomain{static_cast<std::uint32_t>(field(state, release.state.domain_id())),
                          {record, record + 8 * ocaml::kDomainRecordWords},
                          field(state, release.roots.anchor)};
    }
  }
  return std::nullopt;
}

std::optional<std::uint32_t> read_domain_id(const ProcessReader& read,
                                            const ProcessRuntime& runtime, Address state,
                                            Address young_pointer) {
  const ocaml::StateLayout& layout = runtime.release->state;
  if (!layout.has_domains()) return std::nullopt;
  const auto heap = read_heap_state(read, runtime, state);
  std::uint32_t id = 0;
  const bool is_known =
      heap && AddressRange{heap->young_start, heap->young_end + 1}.contains(young_pointer) &&
      read(state + 8 * layout.domain_id(), std::as_writable_bytes(std::span(&id, 1)));
  return is_known ? std::optional(id) : std::nullopt;
}

}  // namespace ocs

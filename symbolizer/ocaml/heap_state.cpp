#include "symbolizer/ocaml/heap_state.h"

#include <bit>

#include "bpf/abi/tables.h"
#include "symbolizer/ocaml/structures.h"

namespace ocs {
namespace {

// Returns the size of an OCaml 5 domain's major heap, or 0 if `shared_heap` is not that domain's.
std::uint64_t read_heap_words(const ProcessReader& read, Address shared_heap, Address state) {
  constexpr std::size_t kFirst = ocaml::kSharedHeapDomain;
  const auto words =
      read_words<ocaml::kSharedHeapLargeWords - kFirst + 1>(read, shared_heap + 8 * kFirst);
  const auto field = [&](std::size_t offset) { return words.at(offset - kFirst); };
  if (field(ocaml::kSharedHeapDomain) != state) return 0;
  return field(ocaml::kSharedHeapPoolWords) + field(ocaml::kSharedHeapLargeWords);
}

std::uint64_t from_double(std::uint64_t bits) {
  const auto number = std::bit_cast<double>(bits);
  return number >= 0 && number < 1e18 ? static_cast<std::uint64_t>(number) : 0;
}

}  // namespace

CollectorVariables locate_collector(const ProcessRuntime& runtime, Address state) {
  const ocaml::RuntimeSymbols& symbols = runtime.symbols;
  const ocaml::StateLayout& layout = runtime.release->state;
  const bool has_domains = layout.has_domains();
  return {.young_pointer = state + 8 * layout.young_pointer,
          .minor_words = state + 8 * layout.minor_words,
          .phase = has_domains ? 0 : symbols.phase,
          .dead_colour = has_domains ? symbols.colours + 8 * ocaml::kGarbageColourField : 0,
          .major_cycles =
              has_domains ? symbols.major_collections : state + 8 * layout.major_collections(),
          .compactions = has_domains ? symbols.compactions : state + 8 * layout.compactions(),
          .unmarshalling =
              has_domains
                  ? ocs_unmarshalling{state + 8 * layout.intern_state(), 8 * ocaml::kInternTable,
                                      8 * ocaml::kInternCount}
                  : ocs_unmarshalling{0, symbols.unmarshalled_table, symbols.unmarshalled_count}};
}

std::uint64_t read_space_overhead(const ProcessReader& read, const ProcessRuntime& runtime) {
  return read_words<1>(read, runtime.symbols.space_overhead)[0];
}

std::optional<HeapState> read_heap_state(const ProcessReader& read, const ProcessRuntime& runtime,
                                         Address address) {
  const ocaml::StateLayout& layout = runtime.release->state;
  const auto fields = read_words<ocaml::kStateWords>(read, address);
  HeapState state{.young_start = fields.at(layout.young_start),
                  .young_end = fields.at(layout.young_end()),
                  .young_pointer = fields.at(layout.young_pointer),
                  .cycle = fields.at(layout.minor_words)};
  // An allocation that does not fit leaves young_ptr a little below the start of the minor heap.
  if (state.young_start == 0 || state.young_end <= state.young_start ||
      state.young_pointer > state.young_end ||
      state.young_pointer + OCS_PAGE_SIZE < state.young_start ||
      state.young_end - state.young_start != 8 * fields.at(layout.minor_heap_words)) {
    return std::nullopt;
  }
  state.young_pointer = std::max(state.young_pointer, state.young_start);
  const auto global = [&](Address symbol) { return read_words<1>(read, symbol)[0]; };
  if (layout.has_domains()) {
    state.minor_before_cycle = fields.at(layout.minor_words);
    state.promoted = fields.at(layout.promoted_words());
    state.major = fields.at(layout.major_words()) + fields.at(layout.allocated_words);
    state.heap = read_heap_words(read, fields.at(layout.shared_heap), address);
    state.minor_collections = runtime.symbols.minor_collections != 0
                                  ? global(runtime.symbols.minor_collections)
                                  : fields.at(layout.minor_collections());
    state.major_collections = global(runtime.symbols.major_collections);
  } else {
    state.minor_before_cycle = from_double(fields.at(layout.minor_words));
    state.promoted = from_double(fields.at(layout.promoted_words()));
    state.major =
        from_double(fields.at(layout.major_words())) + global(runtime.symbols.allocated_words);
    state.minor_collections = fields.at(layout.minor_collections());
    state.major_collections = fields.at(layout.major_collections());
    state.heap = fields.at(layout.heap_words());
  }
  return state;
}

}  // namespace ocs

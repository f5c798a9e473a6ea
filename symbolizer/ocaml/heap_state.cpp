#include "symbolizer/ocaml/heap_state.h"

#include <bit>

#include "bpf/abi/ocaml5.h"
#include "bpf/abi/tables.h"

namespace ocs {
namespace {

// Reads `kCount` words of the process's memory, or returns zeroes if they cannot be read.
template <std::size_t kCount>
std::array<std::uint64_t, kCount> read_words(const ProcessReader& read, Address address) {
  std::array<std::uint64_t, kCount> words{};
  if (address == 0 || !read(address, std::as_writable_bytes(std::span(words)))) return {};
  return words;
}

std::uint64_t from_double(std::uint64_t bits) {
  const auto number = std::bit_cast<double>(bits);
  return number >= 0 && number < 1e18 ? static_cast<std::uint64_t>(number) : 0;
}

}  // namespace

CollectorVariables locate_collector(const ProcessRuntime& runtime, Address state) {
  const ocaml::RuntimeSymbols& symbols = runtime.symbols;
  const Address counts = state + 8 * runtime.layout->minor_words;
  const bool has_domains = runtime.layout->has_domains();
  return {.young_pointer = state + 8 * runtime.layout->young_pointer,
          .minor_words = counts,
          .phase = has_domains ? 0 : symbols.phase,
          .dead_colour = has_domains ? symbols.colours + 16 : 0,
          .major_cycles = has_domains ? symbols.major_collections : counts + 8ULL * 4,
          .compactions = has_domains ? symbols.compactions : counts + 8ULL * 7};
}

std::optional<HeapState> read_heap_state(const ProcessReader& read, const ProcessRuntime& runtime,
                                         Address address) {
  const ocaml::StateLayout& layout = *runtime.layout;
  const auto fields = read_words<ocaml::kStateWords>(read, address);
  const std::span counts = std::span(fields).subspan(layout.minor_words);
  HeapState state{.young_start = fields.at(layout.young_start),
                  .young_end = fields.at(layout.young_start + 1),
                  .young_pointer = fields.at(layout.young_pointer),
                  .cycle = counts[0]};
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
    const auto heap = read_words<7>(read, fields.at(layout.shared_heap) + 8ULL * OCS_HEAP_OWNER);
    state.minor_before_cycle = counts[0];
    state.promoted = counts[1];
    state.major = counts[2] + fields.at(layout.allocated_words);
    state.heap = heap[0] == address ? heap[1] + heap[6] : 0;
    state.minor_collections = runtime.symbols.minor_collections != 0
                                  ? global(runtime.symbols.minor_collections)
                                  : counts[3];
    state.major_collections = global(runtime.symbols.major_collections);
  } else {
    state.minor_before_cycle = from_double(counts[0]);
    state.promoted = from_double(counts[1]);
    state.major = from_double(counts[2]) + global(runtime.symbols.allocated_words);
    state.minor_collections = counts[3];
    state.major_collections = counts[4];
    state.heap = counts[5];
  }
  return state;
}

}  // namespace ocs

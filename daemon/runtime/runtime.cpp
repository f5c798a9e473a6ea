#include "daemon/runtime/runtime.h"

#include <sys/uio.h>

#include <bit>

#include "bpf/abi/ocaml5.h"
#include "symbolizer/ocaml/version.h"

namespace ocs {
namespace {

// Returns zeroes if the words cannot be read.
template <std::size_t kCount>
std::array<std::uint64_t, kCount> read_words(Pid thread, std::uint64_t address) {
  std::array<std::uint64_t, kCount> words{};
  if (address == 0 || !read_memory(thread, address, std::as_writable_bytes(std::span(words))))
    return {};
  return words;
}

std::uint64_t from_double(std::uint64_t bits) {
  const auto number = std::bit_cast<double>(bits);
  return number >= 0 && number < 1e18 ? static_cast<std::uint64_t>(number) : 0;
}

}  // namespace

bool read_memory(Pid thread, std::uint64_t address, std::span<std::byte> buffer) {
  const iovec local{buffer.data(), buffer.size()};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process.
  const iovec remote{reinterpret_cast<void*>(address), buffer.size()};
  return process_vm_readv(static_cast<pid_t>(thread), &local, 1, &remote, 1, 0) ==
         std::ssize(buffer);
}

std::optional<Runtime> find_runtime(const Layout& layout) {
  Runtime runtime{nullptr, {}};
  std::string version;
  bool native = false;
  for (const Mapping* mapping : layout) {
    const std::optional<Outline>& outline = mapping->file->outline;
    if (!outline || outline->kind != ocaml::Kind::kNative) continue;
    native = true;
    if (version.empty()) version = outline->ocaml_version;
    const auto address = outline->address_of(mapping->offset, mapping->end - mapping->start);
    if (!address || outline->runtime.allocate_major == 0 || outline->runtime.after_collection == 0)
      continue;
    runtime.symbols = outline->runtime;
    ocaml::RuntimeSymbols& symbols = runtime.symbols;
    for (Address* symbol :
         {&symbols.allocate_major, &symbols.after_collection, &symbols.allocated_words,
          &symbols.minor_collections, &symbols.major_collections, &symbols.major_return,
          &symbols.after_marking, &symbols.compactions, &symbols.colours, &symbols.phase})
      *symbol += *symbol == 0 ? 0 : mapping->start - *address;
  }
  const ocaml::Release* release = ocaml::release_of(version);
  if (release != nullptr && release->state.is_known()) runtime.layout = &release->state;
  if (runtime.layout != nullptr && runtime.symbols.allocate_major != 0) return runtime;
  if (!native || std::ranges::any_of(
                     layout, [](const Mapping* m) { return m->file->status == OCS_TABLE_PENDING; }))
    return std::nullopt;
  if (runtime.symbols.allocate_major == 0)
    throw Error("it has none of the runtime's symbols, so its layout is unknown",
                "do not strip its dynamic symbols");
  throw Error(version.empty() ? "its version of OCaml is unknown"
                              : "the layout of OCaml " + version + "'s runtime is unknown",
              "--alloc knows OCaml 4.11 to 5.5");
}

void locate_cycle(const Runtime& runtime, std::uint64_t state, ocs_old_samples& old) {
  const ocaml::RuntimeSymbols& symbols = runtime.symbols;
  const Address counts = state + 8 * runtime.layout->minor_words;
  const bool has_domains = runtime.layout->has_domains();
  old.phase = has_domains ? 0 : symbols.phase;
  old.dead_colour = has_domains ? symbols.colours + 16 : 0;
  old.cycles = has_domains ? symbols.major_collections : counts + 8ULL * 4;
  old.compactions = has_domains ? symbols.compactions : counts + 8ULL * 7;
}

std::optional<HeapState> read_heap_state(Pid thread, const Runtime& runtime,
                                         std::uint64_t address) {
  const ocaml::StateLayout& layout = *runtime.layout;
  const auto fields = read_words<ocaml::kStateWords>(thread, address);
  const std::span counts = std::span(fields).subspan(layout.minor_words);
  HeapState state{.young_start = fields.at(layout.young_start),
                  .young_end = fields.at(layout.young_start + 1),
                  .young_pointer = fields.at(layout.young_pointer),
                  .pass = counts[0]};
  // An allocation that does not fit takes the pointer a little way out.
  if (state.young_start == 0 || state.young_end <= state.young_start ||
      state.young_pointer > state.young_end ||
      state.young_pointer + OCS_PAGE_SIZE < state.young_start ||
      state.young_end - state.young_start != 8 * fields.at(layout.minor_heap_words)) {
    return std::nullopt;
  }
  state.young_pointer = std::max(state.young_pointer, state.young_start);
  const auto global = [&](Address symbol) { return read_words<1>(thread, symbol)[0]; };
  if (layout.has_domains()) {
    const auto heap = read_words<7>(thread, fields.at(layout.shared_heap) + 8ULL * OCS_HEAP_OWNER);
    state.minor_before_pass = counts[0];
    state.promoted = counts[1];
    state.major = counts[2] + fields.at(layout.allocated_words);
    state.heap = heap[0] == address ? heap[1] + heap[6] : 0;
    state.minor_collections = runtime.symbols.minor_collections != 0
                                  ? global(runtime.symbols.minor_collections)
                                  : counts[3];
    state.major_collections = global(runtime.symbols.major_collections);
  } else {
    state.minor_before_pass = from_double(counts[0]);
    state.promoted = from_double(counts[1]);
    state.major = from_double(counts[2]) + global(runtime.symbols.allocated_words);
    state.minor_collections = counts[3];
    state.major_collections = counts[4];
    state.heap = counts[5];
  }
  return state;
}

}  // namespace ocs

// What differs between releases of OCaml, in one table. The rest of the runtime's layout is read
// from the program's CFI and code, or is in structures.h, values.h and bpf/abi/ocaml5.h.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "symbolizer/ocaml/values.h"

namespace ocs::ocaml {

struct BitField {
  unsigned shift;
  unsigned width;

  [[nodiscard]] constexpr std::uint32_t max() const { return (std::uint32_t{1} << width) - 1; }
  [[nodiscard]] constexpr std::uint32_t of(std::uint64_t word) const {
    return static_cast<std::uint32_t>(word >> shift) & max();
  }
};

// The layout of frame descriptors and their debug records.
struct Format {
  // In a compact format, descriptors and debug records link by 32-bit offsets, allocations have
  // lengths, and debug records name their function. Otherwise pointers are absolute, and records
  // name only a file.
  bool compact;
  // With `long_records`, a debug record whose top bit is set has its line in `long_line`, and its
  // columns beside its names.
  bool long_records;
  BitField line;
  BitField column;
  BitField long_line{};
};

inline constexpr Format kFormat406{false, false, {44, 20}, {36, 8}};
inline constexpr Format kFormat411{true, false, {44, 20}, {36, 8}};
inline constexpr Format kFormat52{true, true, {51, 12}, {42, 6}, {44, 19}};
// The 4.11 and 5.2 formats have the same shape. kFormatWithoutLines reads the names of either, and
// gives no positions.
inline constexpr Format kFormatWithoutLines{true, true, {}, {}};

// The word offsets of Caml_state's fields. A field that has a function here is at a fixed distance
// from another in every release that has it.
struct StateLayout {
  std::size_t young_pointer;
  std::size_t young_start;
  std::size_t minor_heap_words;
  std::size_t minor_words;
  // Only OCaml 5's Caml_state has `allocated_words` and `shared_heap`.
  std::size_t allocated_words = 0;
  std::size_t shared_heap = 0;

  [[nodiscard]] constexpr bool is_known() const { return minor_words != 0; }
  [[nodiscard]] constexpr bool has_domains() const { return shared_heap != 0; }

  [[nodiscard]] constexpr std::size_t young_end() const { return young_start + 1; }
  // In OCaml 4, the counts of minor, promoted and major words are doubles.
  [[nodiscard]] constexpr std::size_t promoted_words() const { return minor_words + 1; }
  [[nodiscard]] constexpr std::size_t major_words() const { return minor_words + 2; }
  // OCaml 5's Caml_state points to a struct caml_intern_state, once it has unmarshalled a value.
  [[nodiscard]] constexpr std::size_t intern_state() const { return minor_words - 1; }
  // Caml_state counts the minor collections up to 5.0.
  [[nodiscard]] constexpr std::size_t minor_collections() const { return minor_words + 3; }
  // Only OCaml 4's Caml_state has the major collections, the heap's size and the compactions.
  [[nodiscard]] constexpr std::size_t major_collections() const { return minor_words + 4; }
  [[nodiscard]] constexpr std::size_t heap_words() const { return minor_words + 5; }
  [[nodiscard]] constexpr std::size_t compactions() const { return minor_words + 7; }
  // OCaml 5 gives a domain two 32-bit numbers: a reusable index, and its unique Domain.id.
  [[nodiscard]] constexpr std::size_t domain_index() const { return shared_heap + 1; }
  [[nodiscard]] constexpr std::size_t domain_id() const { return shared_heap + 2; }
};
constexpr std::size_t kStateWords = 57;

// The word offsets at which a Caml_state, or a suspended thread of the Thread library, keeps what
// is needed to scan its stack.
struct StackFields {
  std::size_t stack;   // In OCaml 4 the saved stack pointer, and in OCaml 5 the current fiber.
  std::size_t anchor;  // A pointer into the thread's C stack, which identifies the thread.
  std::size_t registers;
  std::size_t local_roots;
};
inline constexpr StackFields kThreadFields4{4, 3, 6, 8};
inline constexpr StackFields kThreadFields5{4, 5, 10, 6};

struct Release {
  std::string_view version;
  int plugin_magic;  // The NNN of the magic number "Caml1999DNNN" in the release's .cmxs files.
  // A symbol that this release added to the part of the runtime that every program links, or empty.
  std::string_view new_symbol;
  const Format* format;
  StateLayout state{};
  StackFields roots{};
  // The size in words of the heap_chunk_head before each chunk of OCaml 4's major heap.
  std::size_t chunk_head = 0;
  // Whether `activity_in_phase` can decode the release's caml_gc_phase.
  bool has_known_phases = true;

  // OCaml 4's major heap is a list of chunks. OCaml 5 has pools and large blocks for each domain.
  [[nodiscard]] constexpr bool has_chunks() const { return !state.has_domains(); }
  // OCaml 5 runs OCaml code on fibers, and OCaml 4 on the C stack.
  [[nodiscard]] constexpr bool has_fibers() const { return state.has_domains(); }
  // Returns where a suspended thread of the Thread library keeps its stack's roots.
  [[nodiscard]] constexpr const StackFields& thread_fields() const {
    return state.has_domains() ? kThreadFields5 : kThreadFields4;
  }
  // Returns the word offset of the pointer to a struct caml_ephe_info in OCaml 5's Caml_state.
  [[nodiscard]] constexpr std::size_t ephemeron_info() const { return roots.local_roots + 1; }
  // Returns the word offset of the pointer to a struct caml_final_info in OCaml 5's Caml_state.
  [[nodiscard]] constexpr std::size_t finaliser_info() const { return roots.local_roots + 2; }
  // Returns the word offset of the array of Domain.DLS values in OCaml 5's Caml_state.
  [[nodiscard]] constexpr std::size_t domain_local_root() const {
    return state.domain_id() + (version == "5.0" ? 4 : 1);
  }
  // Returns the word offset of the pointer to Memprof's tables in Caml_state, which 5.3 added.
  [[nodiscard]] constexpr std::optional<std::size_t> memprof_state() const {
    return version >= "5.3" ? std::optional(state.minor_words + 10) : std::nullopt;
  }

  // A continuation has the colour of static data while the collector scans its fiber.
  [[nodiscard]] constexpr bool is_static(Header header) const {
    return state.has_domains() && header.colour() == kStaticColour &&
           header.tag() != kContinuationTag;
  }
  [[nodiscard]] constexpr bool is_free(Header header) const {
    return !state.has_domains() && header.colour() == kFreeColour;
  }
  [[nodiscard]] constexpr bool is_continuation(Header header) const {
    return has_fibers() && header.tag() == kContinuationTag;
  }

  // Returns the fields of a closure that the GC scans. From 4.12, field 1 says where they start.
  // Those before them point to code, which for Rocq's VM is in memory from malloc.
  [[nodiscard]] constexpr std::span<const Word> closure_values(std::span<const Word> fields) const {
    if (fields.size() < 2 || version < "4.12") return fields;
    return fields.subspan(std::min<std::size_t>(fields[1] << 8 >> 9, fields.size()));
  }

  // Before 4.12, a closure's field 1 is its arity. Later releases keep that in the top byte. A
  // function of a tuple has a negative arity.
  [[nodiscard]] constexpr int closure_arity(std::span<const Word> fields) const {
    return version < "4.12" ? static_cast<int>(static_cast<std::int64_t>(fields[1]) >> 1)
                            : static_cast<std::int8_t>(fields[1] >> 56);
  }

  // Returns the address of a closure's function, or nothing if the block is too small. A closure of
  // several arguments starts with caml_curryN or caml_tuplifyN, and has its own code in field 2.
  [[nodiscard]] constexpr std::optional<Word> closure_code(std::span<const Word> fields) const {
    if (fields.size() < 2) return std::nullopt;
    const int arity = closure_arity(fields);
    return fields[arity != 1 && arity != 0 && fields.size() > 2 ? 2 : 0];
  }

  // Returns the captured variables of a closure that has code. Before 4.12, they are what follows
  // the last function of a `let rec`, each of which but the first has an infix header.
  [[nodiscard]] constexpr std::span<const Word> closure_variables(
      std::span<const Word> fields) const {
    if (version >= "4.12") return closure_values(fields);
    for (std::size_t start = 0;; start++) {
      start += closure_arity(fields.subspan(start)) == 1 ? 2U : 3U;
      if (start + 3 > fields.size() || fields[start] != Header::of(start + 1, kInfixTag).bits)
        return fields.subspan(std::min(start, fields.size()));
    }
  }
};

inline constexpr std::array<Release, 15> kReleases = {{
    {"4.06", 22, "", &kFormat406},
    {"4.07", 23, "", &kFormat406},
    {"4.08", 25, "", &kFormat406},
    {"4.09", 26, "", &kFormat406},
    {"4.10", 27, "caml_call_gc1", &kFormat406},
    {"4.11", 28, "caml_register_code_fragment", &kFormat411, {0, 6, 10, 36}, {25, 24, 27, 35}, 4},
    {"4.12", 29, "caml_shrink_mark_stack", &kFormat411, {0, 6, 10, 37}, {26, 25, 28, 36}, 6},
    {"4.13", 30, "caml_do_exit", &kFormat411, {1, 6, 10, 37}, {26, 25, 28, 36}, 6},
    {"4.14", 31, "caml_ml_set_buffered", &kFormat411, {1, 6, 10, 37}, {26, 25, 28, 36}, 7},
    {"5.0", 32, "caml_runstack", &kFormat411, {1, 2, 33, 47, 15, 34}, {4, 7, 10, 20}},
    {"5.1",
     33,
     "caml_minor_collections_count",
     &kFormat411,
     {1, 2, 33, 47, 16, 34},
     {5, 8, 11, 19}},
    {"5.2", 34, "caml_compactions_count", &kFormat52, {1, 2, 33, 47, 16, 34}, {5, 8, 11, 19}},
    {"5.3", 35, "caml_callback_res", &kFormat52, {1, 2, 34, 48, 16, 35}, {5, 8, 11, 20}},
    {"5.4", 36, "caml_ml_gc_ramp_up", &kFormat52, {1, 2, 38, 52, 16, 39}, {5, 8, 11, 24}},
    {"5.5",
     37,
     "caml_init_gc_tweaks",
     &kFormat52,
     {1, 2, 38, 53, 16, 39},
     {5, 8, 11, 24},
     0,
     false},
}};

// The oldest and the newest release whose Caml_state layout is known.
inline constexpr std::string_view kOldestKnownLayout =
    std::ranges::find_if(kReleases, &StateLayout::is_known, &Release::state)->version;
inline constexpr std::string_view kNewestKnownLayout =
    std::ranges::find_if(kReleases.rbegin(), kReleases.rend(), &StateLayout::is_known,
                         &Release::state)
        ->version;

}  // namespace ocs::ocaml

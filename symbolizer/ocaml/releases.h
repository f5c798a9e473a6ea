// What differs between releases of OCaml, in one table. The rest is either read from the program's
// CFI and code, or is in bpf/abi/ocaml5.h.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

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

// Fields of Caml_state, in words.
struct StateLayout {
  std::size_t young_pointer;
  std::size_t young_start;  // The end is next.
  std::size_t minor_heap_words;
  // The counts of promoted and of major words are next. In OCaml 4 all three are doubles, and after
  // them come the minor collections, the major ones, the heap's words, its most words and the
  // compactions. 5.0 has the first of those.
  std::size_t minor_words;
  // Only OCaml 5 has these two.
  std::size_t allocated_words = 0;
  std::size_t shared_heap = 0;

  [[nodiscard]] constexpr bool is_known() const { return minor_words != 0; }
  [[nodiscard]] constexpr bool has_domains() const { return shared_heap != 0; }
};
constexpr std::size_t kStateWords = 57;

// The word offsets at which a Caml_state, or a suspended thread of the Thread library, keeps what
// is needed to scan its stack.
struct StackFields {
  std::size_t stack;   // In OCaml 4 the saved stack pointer, and in OCaml 5 the current fiber.
  std::size_t anchor;  // A pointer into the thread's C stack, which identifies the thread.
  std::size_t registers;
  std::size_t local_roots;  // In OCaml 5's Caml_state, the lists of ephemerons are next.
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
  // In OCaml 4, a head of this many words lies before each chunk of the heap. Its third word is the
  // chunk's size, and its fourth the next chunk.
  std::size_t chunk_head = 0;
  // Whether `activity_in_phase` can decode the release's caml_gc_phase.
  bool has_known_phases = true;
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

}  // namespace ocs::ocaml

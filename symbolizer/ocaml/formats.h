// How the frame tables differ between OCaml versions. The rest of what differs is either read from
// the program's CFI and code, or is in bpf/abi/ocaml5.h.
#pragma once

#include <array>
#include <cstdint>

namespace ocs::ocaml {

struct BitField {
  unsigned shift;
  unsigned width;

  [[nodiscard]] constexpr std::uint32_t of(std::uint64_t word) const {
    return static_cast<std::uint32_t>(word >> shift & ((std::uint64_t{1} << width) - 1));
  }
};

struct Format {
  // The NNN of "Caml1999DNNN" in the plugins of the first version that has this format.
  int first_plugin_magic;
  // Descriptors and debug records point with 32-bit offsets, allocations have lengths, and debug
  // records name their function. Otherwise pointers are absolute, and there are only file names.
  bool compact;
  // A debug record with its top bit set keeps its columns beside its names.
  bool long_records;
  BitField line;
  BitField column;
};

inline constexpr Format kFormat406{22, false, false, {44, 20}, {36, 8}};  // 4.06 to 4.10
inline constexpr Format kFormat411{28, true, false, {44, 20}, {36, 8}};   // 4.11 to 5.1
inline constexpr Format kFormat52{34, true, true, {51, 12}, {42, 6}};     // 5.2 and later
inline constexpr BitField kLongRecordLine{44, 19};

inline constexpr std::array kFormatsNewestFirst = {&kFormat52, &kFormat411, &kFormat406};

}  // namespace ocs::ocaml

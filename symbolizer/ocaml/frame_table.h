// Reads OCaml's frame tables, which give each call's frame size and source position.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "symbolizer/base/position.h"
#include "symbolizer/elf/image.h"
#include "symbolizer/ocaml/releases.h"

namespace ocs::ocaml {

struct Descriptor {
  Address return_address = 0;
  std::uint32_t debug_offset = 0;  // From the start of the data to the debug record, or 0.
  std::uint16_t frame_size = 0;
  bool allocation = false;

  // The last byte of the call.
  [[nodiscard]] Address call() const { return return_address - 1; }
};

// A descriptor of several blocks that the compiler allocates together.
struct MergedAllocation {
  Address return_address;
  Address lengths;
};

struct FrameTables {
  const Format* format = &kFormat411;
  Address data_start = 0;
  std::vector<Address> starts;
  std::vector<Descriptor> descriptors;  // Sorted by address, one for each.
  std::vector<MergedAllocation> merged;
  std::vector<Address> boundaries;  // Where OCaml code returns into the runtime's assembly.

  // From the first call to the last: the linker keeps OCaml code together.
  [[nodiscard]] AddressRange call_range() const;
  [[nodiscard]] std::span<const Descriptor> within(AddressRange range) const;
};

// Throws unless every table is well formed in `format` and describes calls in `code`.
[[nodiscard]] FrameTables parse_frame_tables(const DataImage& data, std::span<const Address> tables,
                                             AddressRange code, const Format& format);

// What the collector reads of a descriptor.
struct FrameRoots {
  Address return_address;
  std::uint32_t frame_size;  // It is 0 where OCaml code returns into the runtime.
  // Each 16-bit number is the offset of a live slot in the frame, or twice a register's index
  // and 1.
  Bytes live;
};
// The result points into `data`.
[[nodiscard]] std::vector<FrameRoots> read_frame_roots(const DataImage& data,
                                                       const FrameTables& tables);

// An allocation's descriptor, with the debug record of the block that has this word in it.
[[nodiscard]] Descriptor describe_block(const DataImage& data, const FrameTables& tables,
                                        Descriptor allocation, std::uint32_t word);

struct DebugEntry {
  std::string_view function;  // The compiler's path to the definition, or empty.
  std::string_view file;      // Empty for code that a preprocessor gave no position.
  Position position{};
};

// This is a quick test, and false only if the descriptor has one entry at most.
[[nodiscard]] bool has_inlined_entries(const DataImage& data, const FrameTables& tables,
                                       const Descriptor& descriptor);

// From the innermost inlined function outwards. Empty if the descriptor has no sound record.
[[nodiscard]] std::vector<DebugEntry> read_debug_entries(const DataImage& data,
                                                         const FrameTables& tables,
                                                         const Descriptor& descriptor);

}  // namespace ocs::ocaml

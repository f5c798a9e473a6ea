// Reads OCaml's frame tables, which give each call's frame size and source position.
#pragma once

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "symbolizer/base/position.h"
#include "symbolizer/elf/image.h"
#include "symbolizer/ocaml/releases.h"

namespace ocs::ocaml {

// A frame descriptor has 16 bits for the size of its frame.
constexpr std::uint64_t kMaxDescribedFrameBytes = 64 << 10;

struct Descriptor {
  Address return_address = 0;
  // The debug record's offset from `FrameTables::data_start`, or 0 if the call has no record.
  std::uint32_t debug_offset = 0;
  std::uint16_t frame_size = 0;
  bool allocation = false;
  bool is_poll = false;  // A poll point is an allocation of no blocks, and has no debug record.

  // Returns the address of the call instruction's last byte.
  [[nodiscard]] Address call() const { return return_address - 1; }
};

// The frame descriptor of several allocations that the compiler has merged into one. `lengths` is
// the address of its list of block lengths.
struct MergedAllocation {
  Address return_address;
  Address lengths;
};

struct FrameTables {
  Format format = kFormat411;
  Address data_start = 0;
  std::vector<Address> starts;
  SharedArray<Descriptor> descriptors;  // One frame descriptor for each call, sorted by address.
  SharedArray<MergedAllocation> merged;
  std::vector<Address> boundaries;  // The addresses where OCaml code returns into the runtime.
  // The names that the compiler has split, by their addresses. They are joined when first read.
  mutable std::map<Address, std::string> joined_names{};

  // Returns the range from the first described call to the last. The linker keeps OCaml code
  // together, so the range holds little else.
  [[nodiscard]] AddressRange call_range() const;
  [[nodiscard]] std::span<const Descriptor> within(AddressRange range) const;
};

void transfer(auto& wire, BitField& m) { wire(m.shift, m.width); }
void transfer(auto& wire, FrameTables& m) {
  Format& format = m.format;
  wire(format.compact, format.long_records, format.line, format.column, format.long_line,
       m.data_start, m.starts, m.descriptors, m.merged, m.boundaries);
}

// Throws unless every frame table is well formed in `format`, and describes only calls in `code`.
[[nodiscard]] FrameTables parse_frame_tables(const DataImage& data, std::span<const Address> tables,
                                             AddressRange code, const Format& format);

// The part of a frame descriptor that the GC uses to find the roots in a stack frame.
struct FrameRoots {
  Address return_address;
  std::uint32_t frame_size;  // The size is 0 where OCaml code returns into the runtime.
  // `live` has 16 bits for each root: an even byte offset in the frame, or 2n + 1 for register n.
  Bytes live;

  // Returns where the root of an entry of `live` is stored. `registers` is the address of gc_regs.
  [[nodiscard]] static Address locate(std::uint16_t entry, Address stack_pointer,
                                      Address registers) {
    return entry % 2 == 1 ? registers + 8 * Address{entry / 2U} : stack_pointer + entry;
  }
};
// Returns the live roots of every frame descriptor. The result points into `data`.
[[nodiscard]] std::vector<FrameRoots> read_frame_roots(const DataImage& data,
                                                       const FrameTables& tables);

// Returns an allocation's frame descriptor. If it covers several merged blocks, the result has the
// debug record of the block that contains word number `word`.
[[nodiscard]] Descriptor describe_block(const DataImage& data, const FrameTables& tables,
                                        Descriptor allocation, std::uint32_t word);

struct DebugEntry {
  std::string_view function;  // The enclosing definition, such as "Main.f.(fun)", or empty.
  std::string_view file;      // The file is empty for code that a preprocessor gave no position.
  Position position{};
};

// A quick test for inlining, which returns false only if the call has at most one debug entry.
[[nodiscard]] bool has_inlined_entries(const DataImage& data, const FrameTables& tables,
                                       const Descriptor& descriptor);

// Returns a call's inlining chain, innermost function first. The result is empty if the frame
// descriptor has no valid debug record.
[[nodiscard]] std::vector<DebugEntry> read_debug_entries(const DataImage& data,
                                                         const FrameTables& tables,
                                                         const Descriptor& descriptor);

}  // namespace ocs::ocaml

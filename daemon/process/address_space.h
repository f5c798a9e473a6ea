// A process's executable mappings, both current and recently replaced. A sample is handled some
// time after it was taken, and by then another library can be at the same address.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "daemon/process/code_file.h"

namespace ocs {

struct Mapping {
  std::uint64_t start;
  std::uint64_t end;
  std::uint64_t offset;
  std::shared_ptr<CodeFile> file;
  Time from;
  Time until = kForever;
};

// A process's mappings at one moment, sorted by address, and valid until the AddressSpace changes.
using Layout = std::vector<const Mapping*>;

class AddressSpace {
 public:
  // Adds a mapping, which replaces whatever it overlaps.
  void map(Mapping mapping);
  // Marks each mapping that has no match in `present` as unmapped at `time`.
  void keep_only(std::span<const Mapping> present, Time time);
  // Returns the mappings that the child of a fork at `time` inherits.
  [[nodiscard]] AddressSpace copy(Time time) const;
  void forget_before(Time time);

  [[nodiscard]] Layout at(Time time) const;

 private:
  std::vector<Mapping> mappings_;  // Current and past mappings, sorted by start address.
};

[[nodiscard]] const Mapping* find_mapping(const Layout& layout, std::uint64_t address);

// Returns the address of the GC's phase variable if samples must record it, and otherwise 0.
[[nodiscard]] std::uint64_t find_gc_phase(const Layout& layout);

// Returns a process's mappings in the form that the stack walker reads.
[[nodiscard]] std::vector<ocs_mapping> encode_layout(const Layout& layout);

}  // namespace ocs

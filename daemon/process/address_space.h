// The code that a process has mapped, now and a little while ago. A sample is handled some time
// after it was taken, and by then another library can be at the same address.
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

// The mappings of one moment, sorted by address. They are valid until their address space changes.
using Layout = std::vector<const Mapping*>;

class AddressSpace {
 public:
  // The new mapping replaces whatever it overlaps.
  void map(Mapping mapping);
  // Ends at `time` the mappings that none of `present` confirms.
  void keep_only(std::span<const Mapping> present, Time time);
  // Returns what the child of a fork at that time inherits.
  [[nodiscard]] AddressSpace copy(Time time) const;
  void forget_before(Time time);

  [[nodiscard]] Layout at(Time time) const;

 private:
  std::vector<Mapping> mappings_;  // They are sorted by start.
};

[[nodiscard]] const Mapping* find_mapping(const Layout& layout, std::uint64_t address);

// Returns the address of the collector's phase if samples need it, and otherwise 0.
[[nodiscard]] std::uint64_t find_gc_phase(const Layout& layout);

// Returns the layout in the form that the walker reads.
[[nodiscard]] std::vector<ocs_mapping> encode_layout(const Layout& layout);

}  // namespace ocs

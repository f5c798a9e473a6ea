#pragma once

#include <memory>
#include <span>
#include <vector>

#include "daemon/capture/files.h"

namespace ocs {

struct Mapping {
  std::uint64_t start;
  std::uint64_t end;
  std::uint64_t offset;  // In the file.
  std::shared_ptr<CodeFile> file;
  Time from;
  Time until = kForever;
};

// The mappings of one moment, sorted by address. Valid until their address space changes.
using Layout = std::vector<const Mapping*>;

// The code that a program has mapped, now and a little while ago: a sample is handled some time
// after it was taken, and by then another library can be at the same address.
class AddressSpace {
 public:
  // Replaces whatever it overlaps.
  void map(Mapping mapping);
  // Ends at `time` the mappings that none of `present` confirms.
  void keep_only(std::span<const Mapping> present, Time time);
  // For the child of a fork.
  [[nodiscard]] AddressSpace copy(Time time) const;
  void forget_before(Time time);

  [[nodiscard]] Layout at(Time time) const;

 private:
  std::vector<Mapping> mappings_;  // Sorted by start.
};

[[nodiscard]] const Mapping* find_mapping(const Layout& layout, std::uint64_t address);

// The address of the collector's phase, if samples need it, or 0.
[[nodiscard]] std::uint64_t find_gc_phase(const Layout& layout);

// The layout as the walker reads it.
[[nodiscard]] std::vector<ocs_mapping> encode_layout(const Layout& layout);

}  // namespace ocs

// Says which of the collector's settings to try, for a program that spends much of its time there.
#pragma once

#include "symbolizer/analysis/collections.h"

namespace ocs {

struct GcAdvice {
  CollectorState collector;  // The state of the process that has promoted most.
  struct Trial {
    // The value of OCAMLRUNPARAM. It has both settings, as a program such as Rocq applies its own
    // only while that variable is not set.
    std::string settings;
    std::string reason;
  };
  std::vector<Trial> trials{};  // The most promising trial comes first.
};

// Returns nothing if `gc` is a small part of the profile's `total` time, or the state is unknown.
[[nodiscard]] std::optional<GcAdvice> advise_on_gc(const Profile& profile, const GcTime& gc,
                                                   std::uint64_t total);

// Returns settings as OCAMLRUNPARAM has them, such as "s=256k,o=120".
[[nodiscard]] std::string show_gc_settings(std::uint64_t minor_heap_words,
                                           std::uint64_t space_overhead);

}  // namespace ocs

// What a profile shows of each function that could help to find it again in another profile.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "symbolizer/analysis/weights.h"

namespace ocs {

struct Candidate {
  std::string name;
  std::string stem{};  // The name without its position.
  // What tells it from the others of its stem: a line, an address, a stamp or an ordinal.
  std::optional<std::int64_t> position{};
  bool is_line = false;
  std::string file{};
  std::string build_id{};
  // It has so many samples that another run of the same work would have some too.
  bool is_frequent = false;
  std::set<std::string> neighbours{};  // The outlines of its callers and callees.
};

struct Candidates {
  Candidates(const Profile& profile, Measure measure);

  std::set<std::string> builds;
  std::map<std::string, Candidate> functions;
  // By file, caller and callee: the line of a frequent call that was seen on no other line.
  std::map<std::tuple<std::string, std::string, std::string>, std::int64_t> call_lines;
};

// What a stem keeps whatever the compiler: Main.go for Main.Sub.go, and List.map for
// Stdlib.List.map.
[[nodiscard]] std::string outline_of(std::string_view stem);

// Whether the names allow it. Main.A.f is not Main.B.f, though either may be Main.f.
[[nodiscard]] bool may_be_one(const Candidate& a, const Candidate& b);

}  // namespace ocs

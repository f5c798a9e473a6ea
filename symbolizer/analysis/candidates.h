// Collects the features of each function that help to match it with a function of another profile.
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
  std::string stem{};  // The name without its position: Main.go.(fun) for Main.go.(fun:12).
  // The number in the function's name that tells it from others with the same stem: a line, an
  // address, a compiler stamp or an ordinal.
  std::optional<std::int64_t> position{};
  bool is_line = false;
  std::string file{};
  std::string build_id{};
  // A frequent function has so many samples that another run of the same work would sample it too.
  bool is_frequent = false;
  std::set<std::string> neighbours{};  // The short names of the function's callers and callees.
};

struct Candidates {
  Candidates(const Profile& profile, Measure measure);

  std::set<std::string> builds;
  std::map<std::string, Candidate> functions;
  // The line of each frequently sampled call that has only one line, by file, caller and callee.
  std::map<std::tuple<std::string, std::string, std::string>, std::int64_t> call_lines;
};

// Returns the part of a function's name that every compiler version gives it: Main.go for
// Main.Sub.go, and List.map for Stdlib.List.map.
[[nodiscard]] std::string short_name_of(std::string_view stem);

// Returns whether two names could be those of one function. Main.A.f is not Main.B.f, though either
// may be Main.f.
[[nodiscard]] bool may_be_one(const Candidate& a, const Candidate& b);

}  // namespace ocs

// Finds the process and the marker that a sample belongs to. A marker is a named span of time.
#pragma once

#include <map>

#include "symbolizer/model/profile.h"

namespace ocs {

class Origins {
 public:
  explicit Origins(const Profile& profile);

  // `run_of` and `marker_of` return null if the profile has no run or marker for the sample.
  [[nodiscard]] const Run* run_of(const Track& track, const Sample& sample) const;
  [[nodiscard]] const Marker* marker_of(const Track& track, const Sample& sample) const;

 private:
  std::map<std::string, const Track*> main_tracks_;  // The main track of each process, by pid.
};

[[nodiscard]] bool has_markers(const Profile& profile);

// Splits each off-CPU wait where a marker starts or ends, so that no part crosses a marker's edge.
void split_waits_at_markers(Profile& profile);

// Renames the markers of Coq sentences in `old` to their names in `current`, where an edit has
// moved them to other lines. Returns a map from each new name to the former one.
std::map<std::string, std::string> pair_sentences(Profile& old, const Profile& current);

}  // namespace ocs

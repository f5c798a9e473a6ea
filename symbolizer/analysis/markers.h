// Finds the process and the marker that a sample belongs to.
#pragma once

#include <map>

#include "symbolizer/model/profile.h"

namespace ocs {

class Origins {
 public:
  explicit Origins(const Profile& profile);

  // Each returns null if there is none, or the file does not tell.
  [[nodiscard]] const Run* run_of(const Track& track, const Sample& sample) const;
  [[nodiscard]] const Marker* marker_of(const Track& track, const Sample& sample) const;

 private:
  std::map<std::string, const Track*> main_tracks_;  // They are keyed by their pid.
};

[[nodiscard]] bool has_markers(const Profile& profile);

// Cuts each wait where a marker starts or ends, so that every part is inside one or outside all.
void split_waits_at_markers(Profile& profile);

// Gives the Coq sentences of `old` the names that they have in `current`, where an edit has moved
// them to other lines. Returns the former names by their new ones.
std::map<std::string, std::string> pair_sentences(Profile& old, const Profile& current);

}  // namespace ocs

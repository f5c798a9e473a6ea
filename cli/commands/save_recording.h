// Turns a finished recording into the files that the user asked for, and prints its summary.
#pragma once

#include "cli/commands/job.h"
#include "daemon/model/build_profile.h"
#include "symbolizer/formats/profile_file.h"

namespace ocs {

struct SaveOptions {
  Output output{"profile.json.gz"};
  std::string statistics{};  // The path for --stats, if that was given.
  TrackMode tracks = TrackMode::kAuto;
};

// The files are opened before recording starts, so that a bad path costs no recording.
class RecordingFiles {
 public:
  RecordingFiles(const SaveOptions& options, std::optional<Owner> user);

  // Writes the profile and the statistics, and returns the profile.
  Profile save(Recording recording, const Job& job, Recursion recursion) const;

 private:
  void save_profile(const Profile& profile, const Statistics& statistics) const;

  const SaveOptions& options_;
  std::optional<Owner> user_;
  OutputFile profile_file_;
  std::optional<OutputFile> statistics_file_;
};

}  // namespace ocs

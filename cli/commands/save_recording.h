// Turns a finished recording into the files that the user asked for, and prints its summary.
#pragma once

#include "cli/commands/job.h"
#include "daemon/model/build_profile.h"
#include "symbolizer/formats/profile_file.h"

namespace ocs {

struct SaveOptions {
  Output output{"profile.json.gz"};
  std::string statistics{};  // `statistics` is the path that --stats gave, or empty.
  TrackMode tracks = TrackMode::kAuto;
};

// The output files are opened before recording starts, so that a bad path loses no recording.
class RecordingFiles {
 public:
  RecordingFiles(const SaveOptions& options, std::optional<UserIds> user);

  // Writes the recording's profile and any --stats file, and returns the profile.
  Profile save(Recording recording, const Job& job, Recursion recursion) const;

 private:
  void save_profile(const Profile& profile, const Statistics& statistics) const;

  const SaveOptions& options_;
  std::optional<UserIds> user_;
  OutputFile profile_file_;
  std::optional<OutputFile> statistics_file_;
};

}  // namespace ocs

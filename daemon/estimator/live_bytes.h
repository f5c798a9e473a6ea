// Makes the series of live bytes from a program's allocation samples and its censuses.
#pragma once

#include "daemon/estimator/lifetimes.h"
#include "daemon/model/census_log.h"

namespace ocs {

// One program that a process has run while its heaps were watched.
struct WatchedProgram {
  std::shared_ptr<RecordedProcess> process;
  Time start = 0;
  Time exec = kForever;           // The time at which another program took its place.
  bool has_older_blocks = false;  // The heap predates the sampling, or was inherited in a fork.
  CensusLog log{};
};

// Adds the live bytes as of each census, and after the last one those that the samples' lifetimes
// show. Adds to `lifetimes` what the censuses have found. Returns the live bytes at the end that no
// census has settled.
double add_live_bytes(Batch& batch, const WatchedProgram& program, BlockLifetimes& lifetimes);

}  // namespace ocs

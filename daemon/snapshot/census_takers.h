// Takes the censuses that settle a recording's live bytes. Each process has a thread and an
// analyser of its own, so that the sampling goes on meanwhile.
#pragma once

#include <future>
#include <shared_mutex>

#include "daemon/linux/signals.h"
#include "daemon/model/census_log.h"
#include "daemon/snapshot/take_snapshot.h"

namespace ocs {

// What the threads that take censuses share.
struct CensusContext {
  SnapshotContext snapshot;
  // `list_sampled` returns the sampled blocks of a process that does not run at the moment.
  std::function<std::vector<SampledBlock>(Pid)> list_sampled;
  Fd ending;                    // An eventfd that becomes readable once the recording has ended.
  std::shared_mutex holding{};  // A thread shares this lock while it may hold its process.
};

// Takes censuses of a process as its heap grows, and a last one as it or the recording ends.
[[nodiscard]] CensusLog take_censuses(const CensusPlan& plan, CensusContext& context);

// CensusTakers must be made before any other thread, as all threads must block two signals.
class CensusTakers {
 public:
  CensusTakers(const SnapshotContext& context,
               std::function<std::vector<SampledBlock>(Pid)> list_sampled);
  ~CensusTakers() { end_recording(); }
  CensusTakers(const CensusTakers&) = delete;
  CensusTakers& operator=(const CensusTakers&) = delete;

  void start(const CensusPlan& plan);
  // Waits for the last censuses, and returns a log for each plan, in their order.
  [[nodiscard]] std::vector<CensusLog> finish();
  // Lets a Ctrl-Z suspend us, once that leaves no process waiting for us.
  void allow_suspension();

 private:
  void end_recording() const;

  SuspensionGuard guard_;
  CensusContext context_;
  std::vector<std::future<CensusLog>> logs_;
};

}  // namespace ocs

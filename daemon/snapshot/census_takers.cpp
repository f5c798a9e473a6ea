#include "daemon/snapshot/census_takers.h"

#include <sys/eventfd.h>

#include "daemon/snapshot/tracees.h"

namespace ocs {

CensusTakers::CensusTakers(const SnapshotContext& context,
                           std::function<std::vector<SampledBlock>(Pid)> list_sampled)
    : context_{context, std::move(list_sampled), Fd(eventfd(0, EFD_CLOEXEC))} {
  if (!context_.ending) throw system_error("cannot make an eventfd");
  Tracees::block_child_signal();
}

void CensusTakers::start(const CensusPlan& plan) {
  logs_.push_back(std::async(std::launch::async, take_censuses, plan, std::ref(context_)));
}

void CensusTakers::end_recording() const { eventfd_write(context_.ending.get(), 1); }

std::vector<CensusLog> CensusTakers::finish() {
  end_recording();
  std::vector<CensusLog> logs;
  for (std::future<CensusLog>& log : std::exchange(logs_, {})) logs.push_back(log.get());
  return logs;
}

// A traced command gets the same Ctrl-Z, and its tracer needs a moment to pass that on.
void CensusTakers::allow_suspension() {
  if (!SuspensionGuard::is_deferring()) return;
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const std::unique_lock no_hold(context_.holding);
  SuspensionGuard::let_through();
}

}  // namespace ocs

#include "daemon/sources/waits.h"

namespace ocs {

static_assert(SeriesId{OCS_SERIES_WAIT} == SeriesId::kWait &&
              OCS_WAIT_CPU == labels_of(WaitCause::kCpu) &&
              OCS_WAIT_STOPPED == labels_of(WaitCause::kStopped));

void WaitSource::configure(TraceConfig& config) {
  WaitingThreads::configure(config);
  config.needs_tables_last = true;
  config.scratches_per_cpu++;
  config.map_sizes["thread_waits"] = OCS_MAX_WAITING_THREADS;
  config.programs.insert("on_switch");
  // A kernel without sched_exit_tp has a wait's stack walked when the thread returns to userspace.
  if (host().has_tracepoint("sched_exit_tp")) {
    config.constants["walks_at_once"] = 1;
    config.programs.insert("after_switch");
    return;
  }
  config.programs.insert("after_system_call");
  if (host().has_tracepoint("rseq_update")) config.programs.insert("after_preemption");
}

void WaitSource::start(Time now) {
  host().write_shared("waits_until", 0, bytes_of(end_));
  host().write_shared("waits_from", 0, bytes_of(start_ = now));
}

void WaitSource::stop(Time now) { host().write_shared("waits_until", 0, bytes_of(end_ = now)); }

}  // namespace ocs

// Opens a software perf event on one CPU. The result is empty if that CPU has just gone offline.
#pragma once

#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <ctime>

#include "daemon/linux/requirements.h"
#include "symbolizer/base/error.h"
#include "symbolizer/base/fd.h"

namespace ocs {

[[nodiscard]] inline Fd open_software_event(perf_event_attr attributes, int cpu, int group = -1) {
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.size = sizeof attributes;
  // A CPU's events share one perf buffer, so all must end their records alike, with the time.
  attributes.sample_type = PERF_SAMPLE_TIME;
  attributes.sample_id_all = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  Fd fd(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, -1, cpu, group, PERF_FLAG_FD_CLOEXEC)));
  if (const int code = errno; !fd && code != ENODEV) {
    if (code == EACCES) require_perf_events();
    throw system_error(
        "cannot open a perf event",
        code == EMFILE ? "raise the limit on open files (ulimit -n)" : kPrivilegeHint, code);
  }
  return fd;
}

}  // namespace ocs

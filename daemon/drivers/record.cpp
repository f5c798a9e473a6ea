#include "daemon/drivers/record.h"

#include "daemon/log/log.h"
#include "daemon/sources/cpu_time_check.h"
#include "daemon/sources/domain_numbers.h"
#include "daemon/sources/lock_holders.h"
#include "daemon/sources/machine_speed.h"
#include "daemon/sources/memory.h"
#include "daemon/sources/output_markers.h"
#include "daemon/sources/turns.h"
#include "daemon/tracer/tracer.h"

namespace ocs {
namespace {

std::set<Pid> sampled_threads(const Batch& batch) {
  std::set<Pid> sampled;
  for (const auto& [process, threads] : batch.processes) {
    for (const auto& [tid, thread] : threads) sampled.insert(tid);
  }
  return sampled;
}

}  // namespace

Recording record(Host& host, const Settings& settings, const Target& target,
                 RecordingControl& control) {
  Tracer tracer(host, settings);
  auto& check = tracer.add<CpuTimeCheck>(tracer.add<CpuTimeSource>());
  tracer.add<MachineSpeedSource>();
  tracer.add<MemorySource>(90 * kMillisecond, /*wakes_early=*/true);
  if (settings.marks_output)
    tracer.add<OutputMarkerSource>([&](Pid pid) { control.on_coq_process(pid); });
  tracer.add<DomainNumbers>();
  tracer.add<TurnSource>();
  tracer.add_series_sources();

  tracer.start(target);
  host.drop_privileges(/*will_open_events=*/true);
  control.on_start();
  while (control.should_continue(tracer.progress())) {
    tracer.step(control.fds(), control.deadline());
    if (tracer.cpus_have_changed()) tracer.reopen_events();
  }
  Recording recording = tracer.finish();
  std::ranges::move(diagnostics_of(check.take_mismatches()),
                    std::back_inserter(recording.batch.diagnostics));
  return recording;
}

// The timer samples the running threads, and LockHolders the others. A running thread with a
// very deep stack is subsampled, so its sample can take several ticks to come.
ThreadDump dump_threads(Host& host, const Settings& settings, const Target& target) {
  constexpr Time kTimeout = 5 * kSecond;
  Tracer tracer(host, settings);
  tracer.add<CpuTimeSource>();
  auto& waiting = tracer.add<LockHolders>();

  tracer.start(target, Tracer::Descendants::kIgnoreExisting);
  host.drop_privileges(/*will_open_events=*/false);
  while (waiting.sample(tracer.start_time(), host.now(), sampled_threads(tracer.current_batch())) !=
         0) {
    if (host.now() > tracer.start_time() + kTimeout) {
      log::warning(Error("some threads could not be sampled, and are missing", "try again"));
      break;
    }
    tracer.step({}, host.now() + settings.interval());
  }
  std::vector<ThreadReading> readings = waiting.finish();
  return {tracer.finish().batch, std::move(readings)};
}

}  // namespace ocs

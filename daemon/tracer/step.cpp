// The Tracer's event loop.
#include "daemon/tracer/tracer.h"

namespace ocs {

void Tracer::step(std::span<const int> others, Time deadline) {
  // The wait is short while a process's mappings are unpublished, as its samples need costly stack
  // copies until then.
  const Time longest = processes().has_unpublished() ? kMillisecond : poll_interval_;
  host_.wait(others, std::min({deadline, host_.now() + longest, sources_due_}));

  read_process_events();
  if (files_.collect()) pipeline_.retry();
  context_.has_event_loop_code = files_.has_poller();
  processes().publish();
  ring_is_empty_ = host_.read_records([this](Bytes record) { handle_record(record); });
  const Time now = host_.now();
  sources_due_ = kForever;
  for (const auto& source : sources_) sources_due_ = std::min(sources_due_, source->poll(now));
  if (ring_is_empty_ && now >= next_clean_up_) clean_up();
  processes().publish();
}

void Tracer::read_process_events() {
  const ProcessEvents events = host_.read_process_events();
  counts_.throttles += events.throttles;
  counts_.event_overflows += events.lost_from != kForever ? 1U : 0U;
  processes().apply(events);
}

void Tracer::handle_record(Bytes record) {
  const auto header = ByteReader(record).read<ocs_header>();
  // A record is resolved against the mappings of its own time, so those must be read first.
  if (header.time > processes().known_to()) {
    read_process_events();
    processes().publish();
  }
  for (const auto& source : sources_) {
    if (source->on_record(header, record)) return;
  }
  pipeline_.add(record, [&](const Walk& walk) {
    for (const auto& source : sources_) source->on_sample(walk);
  });
}

void Tracer::clean_up() {
  constexpr Time kSweepInterval = 2 * kSecond;
  const Time now = host_.now();
  next_clean_up_ = now + poll_interval_ * 5 / 2;
  pipeline_.forget_old();
  // A process whose records were all lost would otherwise stay in the BPF maps for good.
  if (now >= next_sweep_) {
    for (const Pid pid : host_.followed()) {
      if (!processes().is_alive(pid) && !host_.exists(pid)) host_.forget(pid, now);
    }
    next_sweep_ = now + kSweepInterval;
  }
  pool_.reclaim(now);
  if (files_.trim()) processes().republish_waiting();
  check_cpus();
  if (now > early_naming_at_) {
    early_naming_at_ = kForever;
    request_names();
  }
}

// Detects CPU hotplug. A CPU that went offline and came back leaves the list of online CPUs
// unchanged, but its perf events have stopped.
void Tracer::check_cpus() {
  std::vector<int> cpus = host_.online_cpus();
  const bool same = cpus == context_.cpus;
  if (cpus.empty() || (same && !host_.has_stopped_cpu())) return;
  if (same || !std::ranges::includes(context_.cpus, cpus)) counts_.cpu_starts++;
  context_.cpus = std::move(cpus);
  cpus_have_changed_ = true;
}

void Tracer::reopen_events() {
  cpus_have_changed_ = false;
  ProcessEvents last = host_.read_process_events();
  host_.listen(context_.cpus);
  // Events between the last read and the new side-band buffers are lost.
  last.lost_from = std::min(last.lost_from, last.complete_to);
  counts_.throttles += last.throttles;
  processes().apply(last);
  for (const auto& source : sources_) source->on_cpus_changed();
}

void Tracer::wait_for_tables(Time deadline) {
  step({}, 0);
  while (files_.busy() && host_.now() < deadline) step({}, deadline);
}

void Tracer::catch_up(Time deadline) {
  caught_up_to_ = host_.now();
  step({}, 0);
  while ((!ring_is_empty_ || (pipeline_.unwinder.oldest() < caught_up_to_ && files_.busy())) &&
         host_.now() < deadline)
    step({}, ring_is_empty_ ? deadline : 0);
}

}  // namespace ocs

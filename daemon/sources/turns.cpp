#include "daemon/sources/turns.h"

#include "daemon/log/log.h"

namespace ocs {
namespace {

static_assert(SeriesId{OCS_SERIES_TURN} == SeriesId::kTurn && OCS_START_UNSEEN == kStartUnseen &&
              OCS_WAITED == kWaited);

constexpr std::array kTurnPrograms = {"after_call", "before_poll", "on_loop_exit", "end_turns"};

}  // namespace

void TurnSource::configure(TraceConfig& config) {
  config.programs.insert("list_threads");
  config.constants["samples_blocked_calls"] = trace().settings.series[SeriesId::kWait] ? 0 : 1;
  config.constants["shortest_stall_ns"] = kShortestStall;
  config.scratches_per_cpu++;
}

void TurnSource::load() try {
  host().load_detached({kTurnPrograms.begin(), kTurnPrograms.end()});
  state_ = State::kLoaded;
} catch (const Error& error) {
  state_ = State::kFailed;
  log::warning(Error(std::string("stalls are not measured: ") + error.what(), error.hint()));
}

void TurnSource::start(Time now) {
  is_started_ = true;
  poll(now);
}

// The programs take as long to load as all the others, so they wait for a file with an event loop.
// Every system call on the machine pays for the tracepoints, so those wait for one to run.
Time TurnSource::poll(Time) {
  if (state_ == State::kUnloaded && trace().has_event_loop_code) load();
  if (!is_started_ || state_ != State::kLoaded || !trace().processes.has_had_event_loop())
    return kForever;
  state_ = State::kAttached;
  for (const char* program : kTurnPrograms) host().attach_program(program);
  host().write_shared("turns_from", 0, bytes_of(host().now()));
  return kForever;
}

// A call that never returns would otherwise leave its turn with no sample.
void TurnSource::sample_blocked_loops(Time now) {
  std::set<Pid> others;
  for (const ocs_thread& thread : list_threads(host())) {
    const ocs_header& header = thread.state.header;
    const Process* process = trace().processes.find(header.pid, header.time);
    if (process == nullptr || !process->has_event_loop) others.insert(header.tid);
  }
  sample(0, now, others);
}

void TurnSource::stop(Time now) {
  is_started_ = false;
  if (state_ != State::kAttached) return;
  if (!trace().settings.series[SeriesId::kWait]) sample_blocked_loops(now);
  std::ignore = host().iterate("end_turns");
  // No turn can now be long enough to count. The time leaves room to add a turn's length.
  host().write_shared("turns_from", 0, bytes_of(kForever / 2));
}

}  // namespace ocs

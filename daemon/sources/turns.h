// The source of the long turns of event loops. docs/servers.md has the method.
#pragma once

#include "daemon/sources/waiting_threads.h"

namespace ocs {

class TurnSource final : public WaitingThreads {
 public:
  explicit TurnSource(TraceContext& trace) : WaitingThreads(trace, SeriesId::kTurn, kWaited) {}

  void configure(TraceConfig& config) override;
  void start(Time now) override;
  // The last turn of a thread is sent after the sample of its wait, and must be kept.
  bool on_record(const ocs_header& /*header*/, Bytes /*record*/) override { return false; }
  Time poll(Time now) override;
  void stop(Time now) override;
  void flush(Batch& batch, Statistics& /*statistics*/) override {
    batch.times_turns = state_ == State::kAttached;
  }

 private:
  enum class State : std::uint8_t { kUnloaded, kFailed, kLoaded, kAttached };

  void load();
  void sample_blocked_loops(Time now);

  bool is_started_ = false;
  State state_ = State::kUnloaded;
};

}  // namespace ocs

// The source of samples of the time that threads spend off the CPU. docs/waits.md has the method.
#pragma once

#include "daemon/sources/waiting_threads.h"

namespace ocs {

class WaitSource final : public WaitingThreads {
 public:
  using WaitingThreads::WaitingThreads;

  void configure(TraceConfig& config) override;
  void start(Time now) override;
  void stop(Time now) override;
  void take_last_samples() override { sample(start_, end_); }

 private:
  Time start_ = 0;
  Time end_ = kForever;
};

}  // namespace ocs

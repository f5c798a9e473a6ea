// A data source produces one kind of data for a trace: CPU samples, waits, a counter and so on. The
// Tracer calls its sources in the order of the methods below, all on one thread.
#pragma once

#include "daemon/estimator/probability.h"
#include "daemon/host/host.h"
#include "daemon/pipeline/pipeline.h"

namespace ocs {

// What the Tracer shares with its sources.
struct TraceContext {
  Host& host;
  const Settings& settings;
  Processes& processes;
  DeferredUnwinder& unwinder;
  Random random;
  std::vector<int> cpus;  // The CPUs that are online.
  Target target{};
  bool has_event_loop_code = false;  // A file that has been loaded has a function that polls.
};

class DataSource {
 public:
  explicit DataSource(TraceContext& trace) : trace_(trace) {}
  virtual ~DataSource() = default;
  DataSource(const DataSource&) = delete;
  DataSource& operator=(const DataSource&) = delete;

  // Names the BPF programs and maps that the source needs, before they are loaded.
  virtual void configure(TraceConfig& /*config*/) {}
  virtual void start(Time /*now*/) {}

  // Sees a record of the ring buffer before the pipeline does. Returns true to keep the record from
  // the pipeline.
  virtual bool on_record(const ocs_header& /*header*/, Bytes /*record*/) { return false; }
  // Sees each sample of any series, once the pipeline has put its records together.
  virtual void on_sample(const Walk& /*walk*/) {}
  // Reopens the source's perf events, after TraceContext::cpus has changed.
  virtual void on_cpus_changed() {}
  // Does the source's periodic work, and returns the time by which it must be polled again.
  virtual Time poll(Time /*now*/) { return kForever; }

  virtual void stop(Time /*now*/) {}
  // Adds the samples that no event will deliver, once every source has stopped.
  virtual void take_last_samples() {}
  // Completes a batch, whose frames have their names by now.
  virtual void flush(Batch& /*batch*/, Statistics& /*statistics*/) {}

 protected:
  [[nodiscard]] Host& host() const { return trace_.host; }
  [[nodiscard]] TraceContext& trace() const { return trace_; }

 private:
  TraceContext& trace_;
};

}  // namespace ocs

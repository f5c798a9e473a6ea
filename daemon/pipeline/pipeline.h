// Takes the kernel's records and gives batches. It reaches the system only through the interfaces
// that it is given, so tests replay records through it with no privilege.
#pragma once

#include "daemon/pipeline/deferred_unwinder.h"

namespace ocs {

class Pipeline {
 public:
  // `pool` hands out all of `words` but the last DeferredUnwinder::kReservedWords. Samples go to
  // `batch`.
  Pipeline(const Settings& settings, Audience audience, ProcessHost& host, FileSource& files,
           Pool& pool, std::span<std::uint32_t> words, Batch& batch)
      : processes(settings, audience, host, files, pool),
        aggregator(batch, settings.recursion),
        unwinder(words, processes, aggregator) {}

  // Takes a record from the ring buffer. `processes` must have the events up to its time. If the
  // record completes a sample, `observe` sees that first.
  void add(Bytes record, const std::function<void(const Walk&)>& observe = nullptr);
  // Goes on with whatever was waiting for a file to be read.
  void retry();
  // Forgets what no later record can need. The ring buffer must have been emptied.
  void forget_old();

  Processes processes;
  Aggregator aggregator;
  DeferredUnwinder unwinder;
  Time start = kForever;  // A process that ends before this time is left out.

 private:
  void add_exit(const ocs_exit& exit);
  void retry_exits();

  Assembler assembler_;
  std::vector<ocs_header> undecided_exits_;
};

}  // namespace ocs

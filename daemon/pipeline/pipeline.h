// Turns the ring buffer's records into batches. The pipeline reaches the system only through the
// interfaces that it is given, so tests can replay records through it with no privilege.
#pragma once

#include "daemon/pipeline/deferred_unwinder.h"

namespace ocs {

class Pipeline {
 public:
  // `words` is the memory of `pool`, followed by DeferredUnwinder::kReservedWords more. Samples are
  // added to `batch`.
  Pipeline(const Settings& settings, Audience audience, ProcessHost& host, FileSource& files,
           Pool& pool, std::span<std::uint32_t> words, Batch& batch)
      : processes(settings, audience, host, files, pool),
        aggregator(batch, settings.recursion),
        unwinder(words, processes, aggregator) {}

  // Handles a record of the ring buffer. `processes` must have had the side-band events up to the
  // record's time. A sample that the record completes is passed to `observe` first.
  void add(Bytes record, const std::function<void(const Walk&)>& observe = nullptr);
  // Retries the mapping lists, samples and exits that were waiting for a file to be parsed.
  void retry();
  // Frees the state that no later record can need. Call this only with the ring buffer drained.
  void forget_old();

  Processes processes;
  Aggregator aggregator;
  DeferredUnwinder unwinder;
  Time start = kForever;  // A process that exits before `start` is left out of the batch.

 private:
  void add_exit(const ocs_exit& exit);
  void retry_exits();

  Assembler assembler_;
  std::vector<ocs_header> undecided_exits_;
};

}  // namespace ocs

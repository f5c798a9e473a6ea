// Converts a batch to and from replies. Recordings, snapshots and exports use the same replies.
#pragma once

#include <functional>
#include <unordered_map>

#include "daemon/protocol/replies.h"

namespace ocs {

using ReplySink = std::function<void(const Reply&)>;

void send_batch(const Batch& batch, const ReplySink& send);

// Assembles the service's replies into a batch, whose times are Unix times.
class BatchReader {
 public:
  // Adds a reply to the batch. Other kinds of reply, and unknown series, are skipped.
  void take(Reply message);
  [[nodiscard]] Batch finish() &&;

  // Samples outside the range from `from` to `to` are left out, and so is an exit after `until`.
  Time from = 0;
  Time to = kForever;
  Time until = kForever;

 private:
  void add(reply::BatchHeader& header);
  void add(Diagnostic& diagnostic) { batch_.diagnostics.push_back(std::move(diagnostic)); }
  void add(reply::File& file);
  void add(reply::NamedLocation& named);
  void add(reply::Process& process);
  void add(Counter& counter);
  void add(reply::Marker& marker);
  void add(reply::Bucket& bucket);
  void add(auto&) {}
  [[nodiscard]] SampledProcess& latest_process();

  Batch batch_;
  std::unordered_map<std::uint64_t, RawFrameId> frame_of_location_;
};

}  // namespace ocs

#include "daemon/protocol/batch_messages.h"

#include "daemon/protocol/bucket.h"
#include "symbolizer/base/text.h"

namespace ocs {
namespace {

void send_process(const RecordedProcess& process, Time offset, const ReplySink& send) {
  std::vector<MemoryReading> memory = process.memory;
  for (MemoryReading& reading : memory) reading.time += offset;
  send(reply::Process{process.pid, printable(process.program), printable(process.command),
                      process.start == 0 ? 0 : process.start + offset,
                      process.end ? std::optional(*process.end + offset) : std::nullopt,
                      process.cpu_ns, process.wait_status, process.heap_bytes, process.collector,
                      std::move(memory), printable(process.launchers)});
  for (const OutputMarker& marker : process.markers) {
    send(reply::Marker{marker.start + offset,
                       marker.end == kForever ? std::nullopt : std::optional(marker.end + offset),
                       printable(marker.text), marker.coq_offset});
  }
  for (Counter counter : process.counters) {
    for (Counter::Change& change : counter.changes) change.time += offset;
    send(std::move(counter));
  }
}

}  // namespace

void send_batch(const Batch& batch, const ReplySink& send) {
  const Time offset = batch.unix_offset;
  AllocationSampling sampling = batch.sampling;
  for (Stratum& stratum : sampling.strata) {
    stratum.from += offset;
    stratum.until += offset;
  }
  send(reply::BatchHeader{batch.start + offset, batch.end + offset, batch.interval, batch.metadata,
                          batch.machine_speed, std::move(sampling), batch.times_turns});
  for (const Diagnostic& diagnostic : batch.diagnostics) send(diagnostic);
  for (const auto& [id, file] : batch.files)
    send(reply::File{index_of(id), printable(file.library.path), file.library.build_id});
  // A frame's key is not sent, as it can be a kernel address, which a client must not learn.
  for (const RawFrameId id : batch.frames.ids()) {
    const RawFrame& frame = batch.frames[id];
    send(reply::NamedLocation{index_of(id), index_of(frame.key.file), frame.location});
  }
  const BucketEncoder encoder(batch.stacks);
  for (const auto& [process, threads] : batch.processes) {
    send_process(*process, offset, send);
    for (const auto& [tid, thread] : threads) {
      for (Bucket& bucket : encoder.encode(thread, index_of<RawFrameId>)) {
        send(reply::Bucket{tid, printable(thread.name), bucket.series, bucket.labels,
                           bucket.start + offset, batch.interval, std::move(bucket.stacks)});
      }
    }
  }
}

void BatchReader::take(Reply message) {
  std::visit([this](auto& each) { add(each); }, message);
}

SampledProcess& BatchReader::latest_process() {
  if (batch_.processes.empty())
    throw Error("the service sent part of a process before the process");
  return batch_.processes.back();
}

void BatchReader::add(reply::BatchHeader& header) {
  batch_.start = header.start_ns;
  batch_.end = header.end_ns;
  batch_.interval = header.interval_ns;
  batch_.metadata = std::move(header.figures);
  batch_.machine_speed = header.machine_speed;
  batch_.times_turns = header.times_turns;
  batch_.sampling = std::move(header.sampling);
}

void BatchReader::add(reply::File& file) {
  batch_.files[static_cast<FileId>(file.id)] = {{std::move(file.path), std::move(file.build_id)}};
}

void BatchReader::add(reply::NamedLocation& named) {
  const auto file = static_cast<FileId>(named.file);
  if (!batch_.files.contains(file)) throw Error("a location's file is missing");
  frame_of_location_[named.id] = batch_.frames.add({{.file = file}, std::move(named.location)});
}

void BatchReader::add(reply::Process& process) {
  RecordedProcess recorded{.pid = process.pid,
                           .start = process.start_ns,
                           .program = std::move(process.program),
                           .command = std::move(process.command),
                           .heap_bytes = process.heap_bytes,
                           .collector = process.collector,
                           .memory = std::move(process.memory),
                           .launchers = std::move(process.launchers)};
  if (process.end_ns && *process.end_ns <= until) {
    recorded.end = process.end_ns;
    recorded.cpu_ns = process.cpu_ns;
    recorded.wait_status = process.wait_status;
  }
  batch_.processes.push_back({std::make_shared<RecordedProcess>(std::move(recorded))});
}

void BatchReader::add(Counter& counter) {
  latest_process().process->counters.push_back(std::move(counter));
}

void BatchReader::add(reply::Marker& marker) {
  latest_process().process->markers.push_back(
      {{marker.start_ns, marker.end_ns.value_or(kForever), std::move(marker.text)},
       marker.coq_offset});
}

void BatchReader::add(reply::Bucket& bucket) {
  const auto* id = std::ranges::find(kSeriesIds, bucket.series,
                                     [](SeriesId each) { return kSeries[each].name; });
  if (id == kSeriesIds.end()) return;
  // The history's sampling rate can change, so CPU weights are kept in nanoseconds until finish()
  // converts them to counts of the shortest interval.
  const Time interval = std::max(bucket.interval_ns, Time{1});
  const std::uint64_t scale = kSeries[*id].unit == Unit::kIntervals ? interval : 1;
  std::vector<RawSample> samples;
  std::vector<RawStackId> path = {kNone<RawStackId>};
  decode_bucket(bucket.stacks, bucket.labels,
                [&](std::size_t shared, std::span<const std::uint64_t> others,
                    std::span<const BucketSample> stored) {
                  path.resize(shared + 1);
                  for (const std::uint64_t location : others) {
                    const auto frame = frame_of_location_.find(location);
                    if (frame == frame_of_location_.end()) throw Error("a location is missing");
                    path.push_back(batch_.stacks.intern(path.back(), frame->second));
                  }
                  for (const auto [since_start, weight, life, stratum] : stored) {
                    if (*id == SeriesId::kLiveBytes && stratum >= batch_.sampling.strata.size())
                      throw Error("a stratum is missing");
                    const Time time = bucket.start_ns + since_start;
                    if (time >= from && time < to)
                      samples.push_back(
                          {time, weight * scale, path.back(), bucket.labels, life, 0, 0, stratum});
                  }
                });
  if (samples.empty()) return;
  batch_.interval = batch_.interval == 0 ? interval : std::min(batch_.interval, interval);
  std::ranges::sort(samples, {}, &RawSample::time);
  Thread& thread = latest_process().threads[bucket.tid];
  thread.name = std::move(bucket.thread_name);
  thread.series[*id].insert(thread.series[*id].end(), samples.begin(), samples.end());
}

Batch BatchReader::finish() && {
  Time remainder = 0;
  for (auto& [process, threads] : batch_.processes) {
    for (auto& [tid, thread] : threads) {
      for (const SeriesId id : kSeriesIds) {
        if (kSeries[id].unit != Unit::kIntervals) continue;
        for (RawSample& sample : thread.series[id]) {
          remainder += sample.weight;
          sample.weight = remainder / batch_.interval;
          remainder %= batch_.interval;
        }
      }
    }
  }
  return std::move(batch_);
}

}  // namespace ocs

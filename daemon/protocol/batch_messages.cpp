#include "daemon/protocol/batch_messages.h"

#include "daemon/protocol/bucket.h"
#include "symbolizer/base/text.h"

namespace ocs {
namespace {

using nlohmann::json;

template <typename T>
json or_null(const std::optional<T>& value, T offset = 0) {
  return value ? json(*value + offset) : json();
}

template <typename T>
std::optional<T> optional_of(const json& value) {
  return value.is_null() ? std::nullopt : std::optional(value.get<T>());
}

void send_process(const Connection& connection, const RecordedProcess& process, Time offset) {
  connection.send({{"type", "process"},
                   {"pid", process.pid},
                   {"program", printable(process.program)},
                   {"command", printable(process.command)},
                   {"start_ns", process.start == 0 ? 0 : process.start + offset},
                   {"end_ns", or_null(process.end, offset)},
                   {"cpu_ns", or_null(process.cpu_ns)},
                   {"wait_status", or_null(process.wait_status)},
                   {"heap_bytes", or_null(process.heap_bytes)}});
  for (const OutputMarker& marker : process.markers) {
    connection.send({{"type", "marker"},
                     {"start_ns", marker.start + offset},
                     {"end_ns", marker.end == kForever ? json() : json(marker.end + offset)},
                     {"text", printable(marker.text)},
                     {"coq_offset", or_null(marker.coq_offset)}});
  }
  for (const Counter& counter : process.counters) {
    json changes = json::array();
    for (const auto& [time, amount] : counter.changes) changes.push_back({time + offset, amount});
    connection.send({{"type", "counter"},
                     {"name", counter.name},
                     {"description", counter.description},
                     {"in_bytes", counter.in_bytes},
                     {"is_rate", counter.is_rate},
                     {"changes", changes}});
  }
}

}  // namespace

void send_batch(const Connection& connection, const Batch& batch) {
  const Time offset = batch.unix_offset;
  json figures = json::array();
  for (const auto& [label, unit, value] : batch.figures)
    figures.push_back(
        {label, unit, std::visit([](const auto& each) { return json(each); }, value)});
  json machine_speed;
  if (const auto& speed = batch.machine_speed)
    machine_speed = {speed->latency_ns, speed->throughput_ns, speed->cache_ns, speed->unsteadiness};
  connection.send({{"type", "batch"},
                   {"start_ns", batch.start + offset},
                   {"end_ns", batch.end + offset},
                   {"figures", figures},
                   {"machine_speed", machine_speed},
                   {"interval_ns", batch.interval}});
  for (const auto& [id, file] : batch.files)
    connection.send({{"type", "file"},
                     {"id", id},
                     {"path", printable(file.library.path)},
                     {"build_id", file.library.build_id}});
  // A key can be a kernel address, which a client must not learn.
  std::unordered_map<FrameKey, std::uint64_t> ids;
  for (const auto& [key, frame] : batch.frames) {
    const std::uint64_t id = ids.emplace(key, ids.size()).first->second;
    connection.send({{"type", "location"},
                     {"id", id},
                     {"file", frame.file},
                     {"location", encode_location(frame.location)}});
  }
  const BucketEncoder encoder(batch.stacks, [&](FrameKey key) { return ids.at(key); });
  for (const auto& [process, threads] : batch.processes) {
    send_process(connection, *process, offset);
    for (const auto& [tid, thread] : threads) {
      for (const Bucket& bucket : encoder.encode(thread)) {
        connection.send({{"type", "bucket"},
                         {"tid", tid},
                         {"thread_name", printable(thread.name)},
                         {"series", bucket.series},
                         {"labels", bucket.labels},
                         {"start_ns", bucket.start + offset},
                         {"interval_ns", batch.interval}},
                        bucket.stacks);
      }
    }
  }
}

void BatchReader::take(const Message& message) try {
  const json& fields = message.fields;
  if (message.is("location")) {
    if (!batch_.files.contains(fields.at("file"))) throw Error("a location's file is missing");
    batch_.frames[fields.at("id")] = {fields.at("file"), decode_location(fields.at("location"))};
  } else if (message.is("file")) {
    batch_.files[fields.at("id")] = {{fields.at("path"), fields.at("build_id")}};
  } else if (message.is("process")) {
    add_process(fields);
  } else if (message.is("bucket") && !batch_.processes.empty()) {
    add_bucket(fields, message.payload);
  } else if (message.is("counter") && !batch_.processes.empty()) {
    Counter& counter = batch_.processes.back().process->counters.emplace_back(
        Counter{fields.at("name"), fields.at("description"), 0, fields.at("in_bytes"),
                fields.at("is_rate")});
    for (const json& change : fields.at("changes"))
      counter.changes.push_back({change.at(0), change.at(1)});
  } else if (message.is("marker") && !batch_.processes.empty()) {
    batch_.processes.back().process->markers.push_back(
        {{fields.at("start_ns"), optional_of<Time>(fields.at("end_ns")).value_or(kForever),
          fields.at("text")},
         optional_of<std::uint64_t>(fields.at("coq_offset"))});
  } else if (message.is("batch")) {
    batch_.start = fields.at("start_ns");
    batch_.end = fields.at("end_ns");
    batch_.interval = fields.at("interval_ns");
    if (const json& speed = fields.at("machine_speed"); !speed.is_null())
      batch_.machine_speed = {speed.at(0), speed.at(1), speed.at(2), speed.at(3)};
    for (const json& figure : fields.at("figures")) {
      Figure& added = batch_.figures.emplace_back(
          Figure{figure.at(0),
                 std::min(figure.at(1).get<Figure::Unit>(), Figure::Unit::kMilliseconds),
                 {}});
      if (figure.at(2).is_string()) added.value = figure[2].get<std::string>();
      if (figure.at(2).is_number()) added.value = figure[2].get<double>();
    }
  }
} catch (const json::exception& error) {
  throw Error(std::string("the service sent a malformed message: ") + error.what());
}

void BatchReader::add_process(const json& fields) {
  RecordedProcess process{.pid = fields.at("pid"),
                          .start = fields.at("start_ns"),
                          .program = fields.at("program"),
                          .command = fields.at("command"),
                          .heap_bytes = optional_of<std::uint64_t>(fields.at("heap_bytes"))};
  if (const auto end = optional_of<Time>(fields.at("end_ns")); end && *end <= until) {
    process.end = end;
    process.cpu_ns = optional_of<Time>(fields.at("cpu_ns"));
    process.wait_status = optional_of<int>(fields.at("wait_status"));
  }
  batch_.processes.push_back({std::make_shared<RecordedProcess>(std::move(process))});
}

void BatchReader::add_bucket(const json& fields, std::string_view stacks) {
  const std::string name = fields.at("series");
  const auto* id =
      std::ranges::find(kSeriesIds, name, [](SeriesId each) { return kSeries[each].name; });
  if (id == kSeriesIds.end()) return;
  // The history's rate can change, so weights count nanoseconds until the shortest interval is
  // known.
  const Time interval = std::max(fields.at("interval_ns").get<Time>(), Time{1});
  const std::uint64_t scale = kSeries[*id].unit == Unit::kIntervals ? interval : 1;
  const Time start = fields.at("start_ns");
  const Labels labels = fields.at("labels");
  std::vector<RawSample> samples;
  std::vector<RawStackId> path = {kNone<RawStackId>};
  decode_bucket(
      stacks, labels,
      [&](std::size_t shared, std::span<const std::uint64_t> others, std::span<const Tick> ticks) {
        path.resize(shared + 1);
        for (const std::uint64_t location : others) {
          if (!batch_.frames.contains(FrameKey{location})) throw Error("a location is missing");
          path.push_back(batch_.stacks.intern(path.back(), FrameKey{location}));
        }
        for (const auto [since_start, weight, life] : ticks) {
          const Time time = start + since_start;
          if (time >= from && time < to)
            samples.push_back({time, weight * scale, path.back(), labels, life});
        }
      });
  if (samples.empty()) return;
  batch_.interval = batch_.interval == 0 ? interval : std::min(batch_.interval, interval);
  std::ranges::sort(samples, {}, &RawSample::time);
  Thread& thread = batch_.processes.back().threads[fields.at("tid")];
  thread.name = fields.at("thread_name");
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

#include "symbolizer/formats/firefox_tracks.h"

#include "symbolizer/analysis/pauses.h"
#include "symbolizer/analysis/stalls.h"
#include "symbolizer/formats/firefox.h"
#include "symbolizer/io/memory_json.h"
#include "symbolizer/model/live.h"

namespace ocs::firefox {
namespace {

constexpr const char* kPauseMarker = "OcsampledPause";
constexpr const char* kStallMarker = "OcsampledStall";
// Only the longest GC pauses and stalls become markers, as the shorter ones would crowd the
// timeline.
constexpr std::size_t kMaxDelayMarkers = 2000;

struct Delays {
  std::vector<GcPause> pauses;
  std::vector<Stall> stalls;
};

// Adds the columns `run` and `tid` to a track that merges many processes, so that each sample keeps
// its process and thread. The Firefox Profiler ignores both columns.
void add_origins(auto& table, const Track& track) {
  if (!track.is_merged()) return;
  table.column("run", [](const auto& row) { return Number(row.sample->run); });
  table.column("tid", [](const auto& row) { return Number(row.sample->tid); });
}

// Computes the column threadCPUDelta. The Firefox Profiler draws a sample's CPU time over the gap
// before it, up to 100%. Ticks come at random gaps, so a busy thread would look a third idle unless
// the time that does not fit is carried forward.
class CpuDeltas {
 public:
  explicit CpuDeltas(Time interval) : interval_(interval) {}

  // `waited` is the part of the gap before `time` for which the thread was off the CPU.
  Time next(Time time, std::uint64_t weight, Time waited, bool is_last) {
    constexpr std::uint64_t kMostCarriedTicks = 16;
    const Time available = carried_ + saturating_product(weight, interval_);
    // Times are cut to the file's whole microseconds, so that converting the file again gives the
    // same CPU deltas.
    time -= time % 1000;
    Time gap = time - std::exchange(last_time_, time);
    gap -= std::min(gap, waited);
    carried_ = is_last ? 0
                       : std::min(available - std::min(available, gap),
                                  saturating_product(kMostCarriedTicks, interval_));
    return available - carried_;
  }

 private:
  Time interval_;
  Time last_time_ = 0;
  Time carried_ = 0;
};

// Waits are written among the CPU samples, weighted in sampling intervals, so that the Firefox
// Profiler's call tree shows wall time. A wait uses no CPU time, so the timeline is empty there.
// The stack chart draws a sample up to the next one, so a long wait also has a row of weight 0 at
// its start.
void write_samples(JsonStream& out, const Profile& profile, const Track& track) {
  struct Row {
    Time time;
    const Sample* sample;
    std::uint64_t weight;
    bool is_wait = false;
  };
  const bool in_bytes = !track.series[SeriesId::kRetained].empty();
  std::vector<Row> rows;
  for (const Sample& sample : track.series[in_bytes ? SeriesId::kRetained : SeriesId::kCpu])
    rows.push_back({sample.time, &sample, sample.weight});
  for (const Sample& wait : track.series[SeriesId::kWait]) {
    rows.push_back({wait.time, &wait, wait.weight, true});
    if (wait.weight > 2 * profile.interval_ns)
      rows.push_back({wait.time - std::min(wait.time, wait.weight - 1000), &wait, 0});
  }
  std::ranges::stable_sort(rows, {}, &Row::time);

  TableWriter table(out, "samples", rows);
  table.column("stack", [](const Row& row) { return index_or_null(row.sample->stack); });
  out.column("weight", rows, [&](const Row& row) {
    row.is_wait ? out.value(json(static_cast<double>(row.weight) /
                                 static_cast<double>(profile.interval_ns)))
                : out.value(Number(row.weight));
  });
  if (!in_bytes) {
    CpuDeltas deltas(profile.interval_ns);
    table.column("threadCPUDelta", [&](const Row& row) {
      const bool is_last = &row == &rows.back();
      return Number((row.is_wait ? deltas.next(row.time, 0, row.weight, is_last)
                                 : deltas.next(row.time, row.weight, 0, is_last)) /
                    1000);
    });
  }
  add_origins(table, track);
  std::uint64_t previous = 0;
  out.column("timeDeltas", rows, [&](const Row& row) {
    const std::uint64_t time = row.time / 1000;
    out.microseconds(time - std::exchange(previous, time));
  });
  out.key("weightType").literal(in_bytes ? R"("bytes")" : R"("samples")");
  table.finish();
}

std::int64_t made_up_address(std::int64_t index, Labels labels) {
  if ((labels & kTracked) == 0) return 2 * (index + 1) + (labels & kInMajorHeap);
  return static_cast<std::int64_t>(kTrackedAddresses) + index * kLive + labels % kLive;
}

// A block's deallocation is written at the last time that it was known to be alive, so that the
// Firefox Profiler's "retained memory" shows live bytes.
void write_allocations(JsonStream& out, const Track& track) {
  const std::vector<Sample>& allocations = track.series[SeriesId::kAllocation];
  struct Row {
    const Sample* sample;
    std::int64_t sign;
    Time time;
  };
  std::vector<Row> rows;
  for (const Sample& sample : allocations) {
    rows.push_back({&sample, 1, sample.time});
    const Labels stays = (sample.labels & kTracked) != 0 ? kAliveAtEnd : kPromoted;
    if ((sample.labels & stays) == 0) rows.push_back({&sample, -1, last_alive(sample)});
  }
  std::ranges::stable_sort(rows, {}, &Row::time);
  TableWriter table(out, "nativeAllocations", rows);
  out.column("time", rows, [&](const Row& row) { out.microseconds(row.time / 1000); });
  out.key("weightType").literal(R"("bytes")");
  add_origins(table, track);
  table.column("stack", [](const Row& row) { return index_or_null(row.sample->stack); })
      .column(
          "weight",
          [](const Row& row) { return row.sign * static_cast<std::int64_t>(row.sample->weight); })
      .column("memoryAddress",
              [&](const Row& row) {
                return Number(made_up_address(row.sample - allocations.data(), row.sample->labels));
              })
      .column("lifetime", [](const Row& row) { return Number(row.sample->life.longest_ms); })
      .column("labels", [](const Row& row) { return Number(row.sample->labels & kCounted); })
      .constant("threadId", "0")
      .finish();
}

void write_other_series(JsonStream& out, const Track& track) {
  const auto is_other = [&](SeriesId id) {
    return !has_firefox_table(id) && !track.series[id].empty();
  };
  if (std::ranges::none_of(kSeriesIds, is_other)) return;
  out.key(kOtherSeriesMember).open('{');
  for (const SeriesId id : kSeriesIds) {
    if (!is_other(id)) continue;
    struct Row {
      const Sample* sample;
    };
    std::vector<Row> rows;
    for (const Sample& sample : track.series[id]) rows.push_back({&sample});
    TableWriter table(out, kSeries[id].name, rows);
    out.column("time", rows, [&](const Row& row) { out.microseconds(row.sample->time / 1000); });
    add_origins(table, track);
    if (id == SeriesId::kLiveBytes)
      table.column("stratum", [](const Row& row) { return Number(row.sample->stratum); });
    table.column("stack", [](const Row& row) { return index_or_null(row.sample->stack); })
        .column("weight", [](const Row& row) { return Number(row.sample->weight); })
        .column("labels", [](const Row& row) { return Number(row.sample->labels); })
        .finish();
  }
  out.close('}');
}

void write_counter(JsonStream& out, const Profile& profile, const Counter& counter) {
  const char* unit = counter.in_bytes ? (counter.is_rate ? "bytes-per-second" : "bytes") : "number";
  const json tooltip = {{"type", "value"},
                        {"label", counter.name},
                        {"source", counter.is_rate ? "rate" : "accumulated"},
                        {"format", {{"unit", unit}}}};
  out.open('{');
  out.members({{"name", counter.name},
               {"category", "OCaml"},
               {"description", counter.description},
               {"pid", profile.tracks[counter.track].pid},
               {"mainThreadIndex", counter.track},
               {"display",
                {{"graphType", counter.is_rate ? "line-rate" : "line-accumulated"},
                 {"label", counter.name},
                 {"unit", counter.in_bytes ? "bytes" : ""},
                 {"color", counter.is_rate ? "teal" : "orange"},
                 {"sortWeight", 20},
                 {"markerSchemaLocation", nullptr},
                 {"tooltipRows", json::array({tooltip})}}}});
  TableWriter table(out, "samples", counter.changes);
  out.column("time", counter.changes,
             [&](const auto& change) { out.microseconds(change.time / 1000); });
  table.column("count", [](const auto& change) { return change.amount; }).finish();
  out.close('}');
}

void write_markers(JsonStream& out, const Track& track, const Delays& delays, Strings& strings) {
  struct Row {
    const char* name;
    Time start;
    Time end;
    Category category;
    json data;
  };
  std::vector<Row> rows;
  for (const Run& run : track.runs) {
    rows.push_back({"Run",
                    run.start,
                    run.end,
                    Category::kOther,
                    {{"type", kRunMarker},
                     {"command", run.command},
                     {"pid", run.pid},
                     {"outcome", run.outcome}}});
    if (run.cpu_ns) rows.back().data["cpu"] = milliseconds(*run.cpu_ns);
    if (!run.launchers.empty()) rows.back().data["launchers"] = run.launchers;
    if (run.collector) rows.back().data["collector"] = *run.collector;
  }
  for (std::size_t run = 0; run < track.runs.size(); run++) {
    for (const auto& [start, end, text] : track.runs[run].markers)
      rows.push_back({"Output",
                      start,
                      end,
                      Category::kOCaml,
                      {{"type", kOutputMarker}, {"text", text}, {"run", run}}});
  }
  for (const GcPause& pause : delays.pauses) {
    if (pause.track != &track) continue;
    rows.push_back(
        {"GC pause",
         pause.start,
         pause.start + pause.duration,
         pause.kind == std::string_view("minor") ? Category::kMinorGc : Category::kMajorGc,
         {{"type", kPauseMarker}, {"kind", pause.kind}, {"function", pause.function}}});
  }
  for (const Stall& stall : delays.stalls) {
    if (stall.track != &track) continue;
    rows.push_back({"Stall",
                    stall.start,
                    stall.start + stall.duration,
                    Category::kOCaml,
                    {{"type", kStallMarker}, {"function", stall.label()}}});
  }
  TableWriter(out, "markers", rows)
      .column("name", [&](const Row& row) { return strings(row.name); })
      .column("startTime", [](const Row& row) { return json(milliseconds(row.start)); })
      .column("endTime", [](const Row& row) { return json(milliseconds(row.end)); })
      .column("data", [](const Row& row) { return row.data; })
      .constant("phase", "1")
      .column("category", [](const Row& row) { return Number(static_cast<int>(row.category)); })
      .finish();
}

void write_track(JsonStream& out, const Profile& profile, const Track& track, const Delays& delays,
                 Strings& strings) {
  const bool is_number = !track.tid.empty() && track.tid.size() < 10 &&
                         track.tid.find_first_not_of("0123456789") == std::string::npos;
  const json end = track.end ? json(milliseconds(*track.end)) : json();
  out.open('{');
  out.members({{"name", track.name},
               {"processName", track.process_name},
               {"pid", track.pid},
               {"tid", is_number ? json(std::stoul(track.tid)) : json(track.tid)},
               {"isMainThread", track.main},
               {"processType", "default"},
               {"pausedRanges", json::array()},
               {"processStartupTime", milliseconds(track.start)},
               {"registerTime", milliseconds(track.start)},
               {"processShutdownTime", end},
               {"unregisterTime", end}});
  write_samples(out, profile, track);
  if (!track.series[SeriesId::kAllocation].empty()) write_allocations(out, track);
  write_other_series(out, track);
  write_markers(out, track, delays, strings);
  out.close('}');
}

}  // namespace

json marker_schemas() {
  const auto field = [](const char* key, const char* label, const char* format) {
    return json{{"key", key}, {"label", label}, {"format", format}};
  };
  const json run = {
      {"name", kRunMarker},
      {"description", "One process, from its start to its end"},
      {"display", {"marker-chart", "marker-table"}},
      {"chartLabel", "{marker.data.command}"},
      {"tableLabel", "{marker.data.cpu} CPU, {marker.data.outcome}: {marker.data.command}"},
      {"fields",
       {field("command", "Command", "sanitized-string"), field("pid", "Process", "integer"),
        field("cpu", "CPU time", "duration"), field("outcome", "Outcome", "string")}}};
  const json pause = {
      {"name", kPauseMarker},
      {"description", "Consecutive samples inside the garbage collector"},
      {"display", {"marker-chart", "marker-table", "timeline-overview"}},
      {"chartLabel", "{marker.data.kind}"},
      {"tableLabel", "{marker.data.kind}, in {marker.data.function}"},
      {"fields", {field("kind", "Kind", "string"), field("function", "Met by", "string")}}};
  const json output = {
      {"name", kOutputMarker},
      {"description", "From one line of output to the next, or a sentence of coqc -time"},
      {"display", {"marker-chart", "marker-table"}},
      {"chartLabel", "{marker.data.text}"},
      {"tableLabel", "{marker.data.text}"},
      {"fields", json::array({field("text", "Text", "sanitized-string")})}};
  const json stall = {{"name", kStallMarker},
                      {"description", "A long turn of the event loop, from one poll to the next"},
                      {"display", {"marker-chart", "marker-table", "timeline-overview"}},
                      {"chartLabel", "{marker.data.function}"},
                      {"tableLabel", "{marker.data.function}"},
                      {"fields", json::array({field("function", "Handler", "string")})}};
  return json::array({run, pause, output, stall});
}

void write_tracks(JsonStream& out, const Profile& profile, Strings& strings) {
  Delays delays{find_pauses(profile), find_stalls(profile)};
  delays.pauses.resize(std::min(delays.pauses.size(), kMaxDelayMarkers));
  delays.stalls.resize(std::min(delays.stalls.size(), kMaxDelayMarkers));
  out.column("threads", profile.tracks,
             [&](const Track& track) { write_track(out, profile, track, delays, strings); });
  out.column("counters", profile.counters,
             [&](const Counter& counter) { write_counter(out, profile, counter); });
}

}  // namespace ocs::firefox

#include "symbolizer/formats/firefox.h"

#include <array>
#include <cctype>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "symbolizer/base/text.h"
#include "symbolizer/io/json_stream.h"
#include "symbolizer/model/live.h"

namespace ocs {
namespace {

using nlohmann::json;
using Number = std::optional<std::int64_t>;

double milliseconds(std::uint64_t ns) { return static_cast<double>(ns) / 1e6; }

template <typename Id>
Number index_or_null(Id id) {
  return id == kNone<Id> ? Number() : index_of(id);
}

Number known(std::uint32_t position) { return position == 0 ? Number() : position; }

// Numbers strings in the order that they are first asked for.
class Strings {
 public:
  std::int64_t operator()(std::string_view text) {
    const auto [entry, added] = indexes_.try_emplace(text, all_.size());
    if (added) all_.push_back(text);
    return entry->second;
  }
  [[nodiscard]] const std::vector<std::string_view>& all() const { return all_; }

 private:
  std::unordered_map<std::string_view, std::int64_t> indexes_;
  std::vector<std::string_view> all_;
};

// An object of equally long columns.
template <typename Rows>
class TableWriter {
 public:
  TableWriter(JsonStream& out, std::string_view name, const Rows& rows) : out_(out), rows_(rows) {
    out.key(name).open('{');
  }

  template <typename Get>
  TableWriter& column(std::string_view name, Get get) {
    out_.column(name, rows_, [&](const auto& row) { out_.value(get(row)); });
    return *this;
  }

  TableWriter& constant(std::string_view name, std::string_view literal) {
    out_.column(name, rows_, [&](const auto&) { out_.literal(literal); });
    return *this;
  }

  void finish() {
    out_.key("length").value(static_cast<std::int64_t>(rows_.size()));
    out_.close('}');
  }

 private:
  JsonStream& out_;
  const Rows& rows_;
};

json categories() {
  constexpr std::array kColours = {"grey", "yellow", "green", "red", "purple", "blue", "orange"};
  json all;
  for (const char* name : kCategoryNames) {
    const auto category = static_cast<Category>(all.size());
    const bool has_activities = category == Category::kMajorGc || category == Category::kRuntime;
    all.push_back({{"name", name},
                   {"color", kColours.at(all.size())},
                   {"subcategories", has_activities ? json(kActivityNames) : json{"Other"}}});
  }
  return all;
}

json run_marker_schema() {
  const auto field = [](const char* key, const char* label, const char* format) {
    return json{{"key", key}, {"label", label}, {"format", format}};
  };
  return {{"name", kRunMarker},
          {"description", "One process, from its start to its end"},
          {"display", {"marker-chart", "marker-table"}},
          {"chartLabel", "{marker.data.command}"},
          {"tableLabel", "{marker.data.cpu} CPU, {marker.data.outcome}: {marker.data.command}"},
          {"fields",
           {field("command", "Command", "sanitized-string"), field("pid", "Process", "integer"),
            field("cpu", "CPU time", "duration"), field("outcome", "Outcome", "string")}}};
}

json meta(const Profile& profile) {
  json figures = json::array();
  for (const Figure& figure : profile.figures) {
    figures.push_back(
        {{"label", figure.label},
         {"format", kFigureFormats.at(static_cast<std::size_t>(figure.unit))},
         {"value", std::visit([](const auto& value) { return json(value); }, figure.value)}});
  }
  return {{"preprocessedProfileVersion", kFirefoxVersion},
          {"version", 36},
          {"product", profile.title},
          {"arguments", profile.command},
          {"importedFrom", "ocsampled"},
          {"oscpu", "Linux"},
          {"abi", "x86_64"},
          {"interval", milliseconds(profile.interval_ns)},
          {"startTime", milliseconds(profile.start_unix_ns)},
          {"profilingStartTime", 0},
          // Samples at the very end would not count.
          {"profilingEndTime", milliseconds(profile.duration_ns + profile.interval_ns)},
          {"processType", 0},
          {"stackwalk", 1},
          {"symbolicated", true},
          {"symbolicationNotSupported", true},
          {"usesOnlyOneStackType", true},
          {"sourceCodeIsNotOnSearchfox", true},
          {"sampleUnits", {{"time", "ms"}, {"eventDelay", "ms"}, {"threadCPUDelta", "µs"}}},
          {"categories", categories()},
          {"markerSchema", json::array({run_marker_schema()})},
          {"extra", json::array({{{"label", "ocsampled"}, {"entries", figures}}})}};
}

// The build id as a little-endian GUID, and an age of 0.
std::string breakpad_id(std::string build_id) {
  build_id.resize(32, '0');
  std::string id;
  for (const std::size_t byte : {3U, 2U, 1U, 0U, 5U, 4U, 7U, 6U})
    id += build_id.substr(2 * byte, 2);
  id += build_id.substr(16) + "0";
  for (char& digit : id) digit = static_cast<char>(std::toupper(digit));
  return id;
}

json library(const Library& lib) {
  return {{"name", base_name(lib.path)},
          {"debugName", base_name(lib.path)},
          {"path", lib.path},
          {"debugPath", lib.path},
          {"arch", "x86_64"},
          {"codeId", lib.build_id.empty() ? json() : json(lib.build_id)},
          {"breakpadId", breakpad_id(lib.build_id)}};
}

void write_samples(JsonStream& out, const Track& track, std::uint64_t interval_ns) {
  const bool in_bytes = !track.series[SeriesId::kRetained].empty();
  const std::vector<Sample>& samples =
      track.series[in_bytes ? SeriesId::kRetained : SeriesId::kCpu];
  TableWriter table(out, "samples", samples);
  table.column("stack", [](const Sample& sample) { return index_or_null(sample.stack); })
      .column("weight", [](const Sample& sample) { return Number(sample.weight); });
  if (!in_bytes) {
    table.column("threadCPUDelta", [&](const Sample& sample) {
      return Number(saturating_product(sample.weight, interval_ns) / 1000);
    });
  }
  std::uint64_t previous = 0;
  out.column("timeDeltas", samples, [&](const Sample& sample) {
    const std::uint64_t time = sample.time / 1000;
    out.microseconds(time - std::exchange(previous, time));
  });
  out.key("weightType").literal(in_bytes ? R"("bytes")" : R"("samples")");
  table.finish();
}

std::int64_t made_up_address(std::int64_t index, Labels labels) {
  if ((labels & kFollowed) == 0) return 2 * (index + 1) + (labels & kInMajorHeap);
  return static_cast<std::int64_t>(kFollowedAddresses) + index * kLive + labels % kLive;
}

// A block is freed when it was last known to be alive, so the viewer's retained memory is live
// bytes.
void write_allocations(JsonStream& out, const std::vector<Sample>& allocations) {
  struct Row {
    const Sample* sample;
    std::int64_t sign;
    Time time;
  };
  std::vector<Row> rows;
  for (const Sample& sample : allocations) {
    rows.push_back({&sample, 1, sample.time});
    const Labels stays = (sample.labels & kFollowed) != 0 ? kAliveAtEnd : kPromoted;
    if ((sample.labels & stays) == 0) rows.push_back({&sample, -1, last_alive(sample)});
  }
  std::ranges::stable_sort(rows, {}, &Row::time);
  TableWriter table(out, "nativeAllocations", rows);
  out.column("time", rows, [&](const Row& row) { out.microseconds(row.time / 1000); });
  out.key("weightType").literal(R"("bytes")");
  table.column("stack", [](const Row& row) { return index_or_null(row.sample->stack); })
      .column(
          "weight",
          [](const Row& row) { return row.sign * static_cast<std::int64_t>(row.sample->weight); })
      .column("memoryAddress",
              [&](const Row& row) {
                return Number(made_up_address(row.sample - allocations.data(), row.sample->labels));
              })
      .column("lifetime", [](const Row& row) { return Number(row.sample->life.longest_ms); })
      .constant("threadId", "0")
      .finish();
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

void write_track(JsonStream& out, const Track& track, std::uint64_t interval_ns, Strings& strings) {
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
  write_samples(out, track, interval_ns);
  const std::vector<Sample>& allocations = track.series[SeriesId::kAllocation];
  if (!allocations.empty()) write_allocations(out, allocations);
  const auto data = [](const Run& run) {
    json fields = {
        {"type", kRunMarker}, {"command", run.command}, {"pid", run.pid}, {"outcome", run.outcome}};
    if (run.cpu_ns) fields["cpu"] = milliseconds(*run.cpu_ns);
    return fields;
  };
  TableWriter(out, "markers", track.runs)
      .column("name", [&](const Run&) { return strings("Run"); })
      .column("startTime", [](const Run& run) { return json(milliseconds(run.start)); })
      .column("endTime", [](const Run& run) { return json(milliseconds(run.end)); })
      .column("data", data)
      .constant("phase", "1")
      .constant("category", "0")
      .finish();
  out.close('}');
}

void write_frames(JsonStream& out, const Profile& profile) {
  const auto library_of = [&](const Frame& frame) {
    return frame.symbol == kNone<SymbolId> ? Number(-1)
                                           : index_of(profile.symbols[frame.symbol].library);
  };
  TableWriter(out, "frameTable", profile.frames)
      .column("func", [](const Frame& frame) { return index_or_null(frame.function); })
      .column("address",
              [](const Frame& frame) {
                return frame.symbol == kNone<SymbolId> ? Number(-1) : frame.address;
              })
      .column("lib", library_of)
      .column("nativeSymbol", [](const Frame& frame) { return index_or_null(frame.symbol); })
      .column("inlineDepth", [](const Frame& frame) { return Number(frame.inline_depth); })
      .column("category",
              [](const Frame& frame) { return Number(static_cast<int>(frame.category)); })
      .column("line", [](const Frame& frame) { return known(frame.line); })
      .column("column", [](const Frame& frame) { return known(frame.column); })
      .column("subcategory",
              [](const Frame& frame) { return Number(static_cast<int>(frame.activity)); })
      .constant("innerWindowID", "0")
      .constant("originalLocation", "null")
      .finish();
}

void write_functions(JsonStream& out, const Profile& profile, Strings& strings) {
  Strings sources;
  TableWriter(out, "funcTable", profile.functions)
      .column("name", [&](const Function& function) { return strings(function.name); })
      .column("resource",
              [](const Function& function) { return index_or_null(function.library).value_or(-1); })
      .column("source",
              [&](const Function& function) {
                return function.file.empty() ? Number() : sources(function.file);
              })
      .constant("lineNumber", "null")
      .constant("columnNumber", "null")
      .constant("isJS", "false")
      .constant("relevantForJS", "false")
      .constant("originalLocation", "null")
      .finish();
  TableWriter(out, "sources", sources.all())
      .column("filename", [&](std::string_view file) { return strings(file); })
      .constant("id", "null")
      .constant("startLine", "1")
      .constant("startColumn", "1")
      .constant("sourceMapURL", "null")
      .constant("content", "null")
      .finish();
}

void write_shared(JsonStream& out, const Profile& profile, Strings& strings) {
  std::int64_t row = -1;
  TableWriter(out, "stackTable", profile.stacks.nodes())
      .column("frame", [](const auto& node) { return index_or_null(node.key); })
      .column("prefixOffset",
              [&](const auto& node) {
                row++;
                return row - index_or_null(node.parent).value_or(row);
              })
      .finish();
  write_frames(out, profile);
  write_functions(out, profile, strings);
  TableWriter(out, "resourceTable", profile.libraries)
      .column("name", [&](const Library& lib) { return strings(base_name(lib.path)); })
      .constant("type", "1")
      .constant("host", "null")
      .finish();
  TableWriter(out, "nativeSymbols", profile.symbols)
      .column("libIndex", [](const NativeSymbol& symbol) { return index_or_null(symbol.library); })
      .column("address", [](const NativeSymbol& symbol) { return Number(symbol.range.start); })
      .column("functionSize",
              [](const NativeSymbol& symbol) { return Number(symbol.range.size()); })
      .column("name", [&](const NativeSymbol& symbol) { return strings(symbol.name); })
      .finish();
  out.key("sourceLocationTable").literal(R"({"source":[],"line":[],"column":[],"length":0})");
  out.column("stringArray", strings.all(), [&](std::string_view text) { out.value(json(text)); });
}

}  // namespace

void write_firefox(const Profile& profile, const Sink& sink) {
  JsonStream out(sink);
  Strings strings;
  out.open('{');
  out.key("meta").value(meta(profile));
  out.column("libs", profile.libraries, [&](const Library& lib) { out.value(library(lib)); });
  out.column("threads", profile.tracks,
             [&](const Track& track) { write_track(out, track, profile.interval_ns, strings); });
  out.column("counters", profile.counters,
             [&](const Counter& counter) { write_counter(out, profile, counter); });
  out.key("shared").open('{');
  write_shared(out, profile, strings);
  out.close('}');
  out.close('}');
  out.flush();
}

}  // namespace ocs

#include "symbolizer/formats/firefox.h"
#include "bpf/arch/arch.h"

#include <array>
#include <cctype>

#include "symbolizer/base/text.h"
#include "symbolizer/formats/firefox_tracks.h"
#include "symbolizer/io/memory_json.h"

namespace ocs::firefox {
namespace {

json categories(const Profile& profile) {
  constexpr std::array kColours = {
      "grey",  "yellow",  "green",    "red", "purple", "blue",     "orange",   "lightblue",
      "brown", "magenta", "lightred", "red", "purple", "darkgrey", "darkgrey", "transparent"};
  json all;
  for (const char* name : kCategoryNames) {
    const auto category = static_cast<Category>(all.size());
    if (is_wait(category) && std::ranges::none_of(profile.frames, is_wait, &Frame::category)) break;
    const bool has_activities = category == Category::kMajorGc || category == Category::kRuntime;
    all.push_back({{"name", name},
                   {"color", kColours.at(all.size())},
                   {"subcategories", has_activities ? json(kActivityNames) : json{"Other"}}});
  }
  return all;
}

json info_panel(const Profile& profile) {
  json entries = json::array();
  for (const auto& [label, unit, value] : profile.metadata) {
    entries.push_back({{"label", label},
                       {"format", kMetadataFormats.at(static_cast<std::size_t>(unit))},
                       {"value", std::visit([](const auto& each) { return json(each); }, value)}});
  }
  for (const Diagnostic& diagnostic : profile.diagnostics) {
    entries.push_back(
        {{"label", kDiagnosticLabels.at(static_cast<std::size_t>(diagnostic.scope))},
         {"format", "string"},
         {"value", diagnostic.hint.empty()
                       ? diagnostic.text
                       : diagnostic.text + std::string(kHintSeparator) + diagnostic.hint}});
  }
  return entries;
}

json meta(const Profile& profile) {
  json fields = {
      {"preprocessedProfileVersion", kFirefoxVersion},
      {"version", 36},
      {"product", profile.title},
      {"arguments", profile.command},
      {"importedFrom", "ocsampled"},
      {"oscpu", "Linux"},
      {"abi", OCS_PROCESSOR},
      {"interval", milliseconds(profile.interval_ns)},
      {"startTime", milliseconds(profile.start_unix_ns)},
      {"profilingStartTime", 0},
      // The end time is padded by an interval, or the Firefox Profiler would omit the last samples.
      {"profilingEndTime", milliseconds(profile.duration_ns + profile.interval_ns)},
      {"processType", 0},
      {"stackwalk", 1},
      {"symbolicated", true},
      {"symbolicationNotSupported", true},
      {"usesOnlyOneStackType", true},
      {"sourceCodeIsNotOnSearchfox", true},
      {"sampleUnits", {{"time", "ms"}, {"eventDelay", "ms"}, {"threadCPUDelta", "µs"}}},
      {"categories", categories(profile)},
      {"markerSchema", marker_schemas()},
      {"extra", json::array({{{"label", "ocsampled"}, {"entries", info_panel(profile)}}})}};
  if (const auto& speed = profile.machine_speed) {
    fields[kMachineSpeedMember] = {{"latencyNs", speed->latency_ns},
                                   {"throughputNs", speed->throughput_ns},
                                   {"cacheNs", speed->cache_ns},
                                   {"unsteadiness", speed->unsteadiness}};
  }
  for (const SourceFrame& caller : profile.tail_callers)
    fields[kTailCallersMember].push_back({caller.function, caller.file, caller.line});
  if (const auto& libraries = profile.installed)
    fields[kLibrariesMember] = {{"modules", libraries->modules}, {"isGuess", libraries->is_guess}};
  if (profile.summed_sample_ns != 0)
    fields[kSummedSampleMember] = milliseconds(profile.summed_sample_ns);
  if (profile.times_turns) fields[kTimesTurnsMember] = true;
  if (profile.has_samples(SeriesId::kAllocation) || profile.has_samples(SeriesId::kLiveBytes))
    fields[kSamplingMember] = profile.sampling;
  return fields;
}

// Returns a library's Breakpad id: its build id as a little-endian GUID, and then an age of 0.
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
          {"arch", OCS_PROCESSOR},
          {"codeId", lib.build_id.empty() ? json() : json(lib.build_id)},
          {"breakpadId", breakpad_id(lib.build_id)}};
}

void write_frames(JsonStream& out, const Profile& profile) {
  const auto library_of = [&](const Frame& frame) {
    return frame.symbol == kNone<SymbolId> ? Number(-1)
                                           : index_of(profile.symbols[frame.symbol].library);
  };
  TableWriter table(out, "frameTable", profile.frames);
  // The Firefox Profiler ignores these two columns, and drops them from what it saves.
  if (profile.tail_callers.size() != 0)
    table.column("tailCaller", [](const Frame& frame) { return index_or_null(frame.tail_caller); });
  if (std::ranges::any_of(profile.frames, &Frame::calls_closure))
    table.column("callsClosure", [](const Frame& frame) { return Number(frame.calls_closure); });
  table.column("func", [](const Frame& frame) { return index_or_null(frame.function); })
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
  const IdRange<StackId> stacks = profile.stacks.ids();
  TableWriter(out, "stackTable", stacks)
      .column("frame", [&](StackId id) { return index_or_null(profile.stacks[id].key); })
      .column("prefixOffset",
              [&](StackId id) {
                return index_of(id) -
                       index_or_null(profile.stacks.parent_of(id)).value_or(index_of(id));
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
}  // namespace ocs::firefox

namespace ocs {

void write_firefox(const Profile& profile, const Sink& sink) {
  using namespace firefox;
  JsonStream out(sink);
  Strings strings;
  out.open('{');
  out.key("meta").value(meta(profile));
  out.column("libs", profile.libraries, [&](const Library& lib) { out.value(library(lib)); });
  write_tracks(out, profile, strings);
  out.key("shared").open('{');
  write_shared(out, profile, strings);
  out.close('}');
  out.close('}');
  out.flush();
}

}  // namespace ocs

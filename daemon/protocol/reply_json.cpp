#include "daemon/protocol/reply_json.h"

#include <nlohmann/json.hpp>

#include "daemon/protocol/statistics_json.h"
#include "symbolizer/base/text.h"
#include "symbolizer/io/memory_json.h"
#include "symbolizer/ocaml/runtime_functions.h"

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& field, const std::optional<T>& value) {
    field = value ? json(*value) : json();
  }
  static void from_json(const json& field, std::optional<T>& value) {
    value = field.is_null() ? std::nullopt : std::optional(field.get<T>());
  }
};

namespace ocs {

using nlohmann::json;

namespace {

// The JSON "type" of each alternative of Reply. A Diagnostic is a "warning" with more members.
constexpr std::array<std::string_view, std::variant_size_v<Reply>> kReplyTypes = {
    "end",   "error",    "warning",    "warning", "status",     "page",   "extent", "gap",
    "batch", "file",     "location",   "process", "counter",    "marker", "bucket", "started",
    "coq",   "progress", "statistics", "heap",    "type_files", "thread", "tasks"};
// The JSON name of each frame role, in the order of the enum Role.
constexpr std::array kRoleNames = {"label",  "ocaml",  "minor_gc", "major_gc", "runtime",
                                   "bridge", "helper", "c",        "kernel",   "awaiter"};

// A location has kClosure in place of its callee, if it calls one.
constexpr const char* kClosure = "closure";

// Returns the enumerator with a given name, or `fallback` for a name from a later release.
template <typename Enum>
Enum enum_named(const auto& names, const json& name, Enum fallback) {
  const auto* found = std::ranges::find(names, name.get<std::string>());
  return found == names.end() ? fallback : static_cast<Enum>(found - names.begin());
}

}  // namespace

void to_json(json& fields, const SourceFrame& frame) {
  fields = {printable(frame.function), printable(frame.file), frame.line, frame.column};
}
void from_json(const json& fields, SourceFrame& frame) {
  frame = {fields.at(0), fields.at(1), fields.at(2), fields.at(3)};
}

void to_json(json& fields, const Location& location) {
  fields = {kRoleNames.at(static_cast<std::size_t>(location.role)), location.function.start,
            location.function.end, location.address, location.frames};
  const bool has_callee = !location.callee.function.empty();
  if (location.observed != Activity::kOther || has_callee || location.calls_closure)
    fields.push_back(name_of(location.observed));
  if (has_callee || location.calls_closure)
    fields.push_back(has_callee ? json(location.callee) : json(kClosure));
}

void from_json(const json& fields, Location& location) {
  location = {.frames = fields.at(4).get<std::vector<SourceFrame>>(),
              .role = enum_named(kRoleNames, fields.at(0), Role::kC),
              .observed = activity_named(fields.size() > 5 ? fields.at(5).get<std::string>() : ""),
              .function = {fields.at(1), fields.at(2)},
              .address = fields.at(3)};
  if (location.frames.empty()) throw Error("a location has no frames");
  if (fields.size() > 6) {
    location.calls_closure = fields[6] == kClosure;
    if (!location.calls_closure) fields[6].get_to(location.callee);
  }
  location.named = ocaml::activity_of(location.frames[0].function);
}

void to_json(json& fields, const Metadata& entry) {
  fields = {entry.label, entry.unit,
            std::visit([](const auto& each) { return json(each); }, entry.value)};
}

void from_json(const json& fields, Metadata& entry) {
  entry.label = printable(fields.at(0).get<std::string>());
  entry.unit = std::clamp(fields.at(1).get<Metadata::Unit>(), Metadata::Unit::kText,
                          Metadata::Unit::kMilliseconds);
  if (fields.at(2).is_string()) entry.value = printable(fields[2].get<std::string>());
  if (fields.at(2).is_number()) entry.value = fields[2].get<double>();
}

void to_json(json& fields, const Diagnostic& diagnostic) {
  fields = {{"message", printable(diagnostic.text)},
            {"hint", diagnostic.hint},
            {"kind", kDiagnosticNames.at(static_cast<std::size_t>(diagnostic.kind))},
            {"scope", kDiagnosticScopeNames.at(static_cast<std::size_t>(diagnostic.scope))},
            {"figures", diagnostic.figures}};
}

void from_json(const json& fields, Diagnostic& diagnostic) {
  diagnostic.kind = enum_named(kDiagnosticNames, fields.at("kind"), Diagnostic::Kind::kOther);
  diagnostic.scope =
      enum_named(kDiagnosticScopeNames, fields.at("scope"), DiagnosticScope::kEverything);
  fields.at("message").get_to(diagnostic.text);
  fields.at("hint").get_to(diagnostic.hint);
  fields.at("figures").get_to(diagnostic.figures);
}

void to_json(json& fields, const MachineSpeed& speed) {
  fields = {speed.latency_ns, speed.throughput_ns, speed.cache_ns, speed.unsteadiness};
}
void from_json(const json& fields, MachineSpeed& speed) {
  speed = {fields.at(0), fields.at(1), fields.at(2), fields.at(3)};
}

void to_json(json& fields, const Counter::Change& change) { fields = {change.time, change.amount}; }
void from_json(const json& fields, Counter::Change& change) {
  change = {fields.at(0), fields.at(1)};
}

void to_json(json& fields, const MemoryReading& reading) {
  fields = {reading.time, reading.resident, reading.heap, reading.allocated};
}
void from_json(const json& fields, MemoryReading& reading) {
  reading = {fields.at(0), fields.at(1), fields.at(2), fields.at(3)};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Counter, name, description, in_bytes, is_rate, changes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, samples, incomplete, max_depth)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MissingTypes, module, binary, path, refusal, is_later, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TypeCoverage, typed_bytes, mismatched_blocks, missing)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HeapSummary, reached_bytes, blocks, major_bytes, minor_bytes,
                                   buffer_bytes, bigarray_bytes, resident_bytes, pause_ns, at_exit,
                                   stack, snapshots, elapsed_ns, types)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LockHolder, tid, state, is_confirmed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ThreadReading, tid, domain, is_on_domain_lock, is_awake, mutex,
                                   runtime_lock)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TaskGroup, kind, count, frames, waits_for)

namespace reply {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Failure, message, hint)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Warning, message, hint)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HistoryStatus, paused, readable, behind, start_ms, bytes,
                                   max_age_ms, max_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Status, version, release, frequency, sampling, history)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Page, start_ns, end_ms, last_bucket, expired)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Extent, start_ns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gap, start_ns, end_ns, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BatchHeader, start_ns, end_ns, interval_ns, figures,
                                   machine_speed, sampling, times_turns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(File, id, path, build_id)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NamedLocation, id, file, location)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Process, pid, program, command, start_ns, end_ns, cpu_ns,
                                   wait_status, heap_bytes, collector, memory, launchers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Marker, start_ns, end_ns, text, coq_offset)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Bucket, tid, thread_name, series, labels, start_ns, interval_ns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CoqProcess, pid)
}  // namespace reply

namespace {

template <typename Message>
json fields_of(const Message& message) {
  if constexpr (std::is_empty_v<Message>) {
    return json::object();
  } else if constexpr (std::is_same_v<Message, Statistics>) {
    return {{"statistics", message}};
  } else {
    return message;
  }
}

template <typename Message>
Reply read_fields(const json& fields) {
  Message message{};
  if constexpr (std::is_same_v<Message, Statistics>) {
    fields.at("statistics").get_to(message);
  } else if constexpr (!std::is_empty_v<Message>) {
    fields.get_to(message);
  }
  return message;
}

template <typename... Messages>
constexpr auto readers_of(const std::variant<Messages...>*) {
  return std::array{read_fields<Messages>...};
}

}  // namespace

json encode_reply(const Reply& message) {
  json fields = std::visit([](const auto& each) { return fields_of(each); }, message);
  fields["type"] = kReplyTypes.at(message.index());
  return fields;
}

std::optional<Reply> decode_reply(const json& fields) try {
  constexpr auto kReaders = readers_of(static_cast<Reply*>(nullptr));
  if (fields.at("type") == "warning" && fields.contains("kind"))
    return read_fields<Diagnostic>(fields);
  const auto* type = std::ranges::find(kReplyTypes, fields.at("type").get<std::string>());
  if (type == kReplyTypes.end()) return std::nullopt;
  return kReaders.at(static_cast<std::size_t>(type - kReplyTypes.begin()))(fields);
} catch (const json::exception& error) {
  throw Error(std::string("the service sent a malformed message: ") + error.what());
}

std::string encode_location(const Location& location) { return json(location).dump(); }

Location decode_location(std::string_view text) try {
  return json::parse(text);
} catch (const json::exception& error) {
  throw Error(std::string("a stored location is damaged: ") + error.what());
}

std::string encode_collector(const CollectorState& collector) { return json(collector).dump(); }

std::optional<CollectorState> decode_collector(std::string_view text) try {
  return json::parse(text).get<CollectorState>();
} catch (const json::exception&) {
  return std::nullopt;
}

json encode_statistics(const Statistics& statistics, std::span<const Diagnostic> diagnostics) {
  json fields = statistics;
  fields["diagnostics"] = std::vector(diagnostics.begin(), diagnostics.end());
  return fields;
}

}  // namespace ocs

#include "daemon/protocol/request.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "daemon/protocol/connection.h"
#include "symbolizer/io/json_text.h"

namespace ocs {
namespace {

// Each list is in the order of its enum.
constexpr std::array kTypeNames = {"status", "export", "record", "heap"};
constexpr std::array kRecursionNames = {"keep", "fold", "collapse"};

// A recording's timers interrupt every user's programs.
constexpr std::uint32_t kMaxServedFrequency = 2000;
constexpr double kMaxServedOverhead = 25;

template <typename Enum>
Enum choice(JsonObject& fields, const char* key, const auto& names) {
  const auto* found = std::ranges::find(names, fields.string(key));
  if (found == names.end())
    throw fields.error(key, fmt::format("must be one of: {}", fmt::join(names, ", ")));
  return static_cast<Enum>(found - names.begin());
}

void read_recording(JsonObject& fields, Request& request) {
  Settings& settings = request.settings;
  if (fields.has("child")) request.child = fields.integer("child", 1, INT32_MAX);
  settings.all = fields.flag("all");
  settings.marks_output = fields.flag("mark_output");
  settings.one_moment = fields.flag("one_moment");
  for (const SeriesId id : kSeriesIds) {
    if (kSeries[id].option != nullptr) settings.series[id] = fields.flag(kSeries[id].option);
  }
  if (std::ranges::count(std::array{!request.pids.empty(), request.child != 0, settings.all},
                         true) != 1)
    throw Error(R"(it needs one of "pids", "child" and "all")");
  if (fields.has("user")) settings.only_user = fields.integer("user", 0, UINT32_MAX);
  if (fields.has("frequency"))
    settings.frequency = fields.integer("frequency", 1, kMaxServedFrequency);
  if (fields.has("max_overhead"))
    settings.max_overhead_percent = fields.number("max_overhead", 0.01, kMaxServedOverhead);
  if (fields.has("recursion"))
    settings.recursion = choice<Recursion>(fields, "recursion", kRecursionNames);
  // The schema allows these two members, which have no effect.
  std::ignore = std::pair(fields.has("batches"), fields.has("tracks"));
}

}  // namespace

nlohmann::json encode_request(const Request& request) {
  Json fields = {{"version", kProtocolVersion},
                 {"type", kTypeNames.at(static_cast<std::size_t>(request.type))}};
  const Settings& settings = request.settings;
  if (!request.pids.empty()) fields["pids"] = request.pids;
  if (!settings.only_programs.empty()) fields["programs"] = settings.only_programs;
  if (request.type == Request::Type::kExport)
    fields.update({{"since_ms", request.since / kMillisecond},
                   {"until_ms", std::min<Time>(request.until / kMillisecond, 9e12)}});
  if (request.after)
    fields.update({{"after_bucket", request.after->bucket},
                   {"after_ms", request.after->time_ms},
                   {"last_bucket", request.last_bucket}});
  if (request.client != 0) fields["client"] = request.client;
  if (request.pause) fields["pause"] = true;
  if (request.type != Request::Type::kRecord) return fields;
  if (settings.marks_output) fields["mark_output"] = true;
  if (settings.one_moment) fields["one_moment"] = true;
  if (request.child != 0) fields["child"] = request.child;
  if (settings.only_user) fields["user"] = *settings.only_user;
  for (const SeriesId id : kSeriesIds) {
    if (kSeries[id].option != nullptr && settings.series[id]) fields[kSeries[id].option] = true;
  }
  fields.update({{"all", settings.all},
                 {"frequency", settings.frequency},
                 {"max_overhead", settings.max_overhead_percent},
                 {"recursion", kRecursionNames.at(static_cast<std::size_t>(settings.recursion))}});
  return fields;
}

Request parse_request(std::string_view line) try {
  const Json document = parse_json(line);
  JsonObject fields(document, "");
  if (fields.integer("version", 1, UINT32_MAX) > kProtocolVersion) {
    throw Error(fmt::format("it speaks version {} of the protocol", kProtocolVersion),
                "restart the service, so that it is the same release as the command");
  }
  Request request{choice<Request::Type>(fields, "type", kTypeNames)};
  if (request.type != Request::Type::kStatus) {
    for (const Json& pid : fields.array("pids")) {
      if (!pid.is_number_unsigned() || pid < 1 || pid > INT32_MAX)
        throw fields.error("pids", "must be process ids");
      request.pids.push_back(pid);
    }
    request.settings.only_programs = fields.strings("programs");
  }
  if (request.type == Request::Type::kExport) {
    for (const auto& [key, time] :
         {std::pair("since_ms", &request.since), {"until_ms", &request.until}}) {
      if (fields.has(key)) *time = static_cast<Time>(fields.number(key, 0, 9e12)) * kMillisecond;
    }
    const auto read = [&](const char* key) {
      return static_cast<std::uint64_t>(fields.number(key, 0, Cursor::kNoBucket));
    };
    if (fields.has("after_bucket"))
      request.after = {read("after_bucket"), std::min<Time>(read("after_ms"), 9e12)};
    if (fields.has("last_bucket")) request.last_bucket = read("last_bucket");
  }
  if (request.type >= Request::Type::kRecord)
    request.client = fields.integer("client", 1, INT32_MAX);
  if (request.type > Request::Type::kRecord && request.pids.size() != 1)
    throw fields.error("pids", "must have one process id");
  if (request.type == Request::Type::kHeap) request.pause = fields.flag("pause");
  if (request.type == Request::Type::kRecord) read_recording(fields, request);
  fields.refuse_others();
  return request;
} catch (const Error& error) {
  throw Error(fmt::format("the service refuses the request: {}", error.what()),
              error.hint().empty()
                  ? "under sudo, a recording does without the service and its limits"
                  : error.hint());
}

}  // namespace ocs

// Lists ocsampled's decoders for fuzzing, each with a valid seed input. A decoder may throw Error.
#pragma once

#include <nlohmann/json.hpp>
#include <protozero/varint.hpp>
#include <sstream>

#include "daemon/model/build_profile.h"
#include "daemon/protocol/batch_messages.h"
#include "daemon/protocol/reply_json.h"
#include "daemon/protocol/request.h"
#include "daemon/sandbox/parser.h"
#include "symbolizer/analysis/rows.h"
#include "symbolizer/analysis/tail_calls.h"
#include "symbolizer/base/gzip.h"
#include "symbolizer/binary/unwind_table.h"
#include "symbolizer/formats/firefox.h"
#include "symbolizer/formats/flame_graph.h"
#include "symbolizer/formats/folded.h"
#include "symbolizer/formats/pprof.h"
#include "symbolizer/model/namesakes.h"
#include "symbolizer/model/stack_builder.h"
#include "tests/fuzz/targets.h"

namespace ocs::fuzz {

// Runs the report's sums and every writer on a decoded profile, which must be safe for them all.
inline std::string use(Profile profile) {
  std::string json;
  separate_namesakes({&profile});
  for (const Measure& measure : kMeasures) {
    std::ignore = sum_groups(profile, by_module(profile), weigh(profile, measure));
    Grouping functions = by_function(profile);
    const OwnCode own(profile);
    credit_own_code(profile, own, functions);
    std::ignore = find_missing_own_callers(profile, own, functions, weigh(profile, measure));
    for (const auto write : {write_folded, write_pprof})
      write(profile, measure, [](std::string_view) {});
    write_flame_graph(profile, measure, [](std::string_view) {},
                      {.glue = false, .recursion = false});
  }
  write_firefox(profile, [&](std::string_view piece) { json += piece; });
  return json;
}

constexpr std::string_view kMessages =
    R"({"type":"batch","start_ns":1,"end_ns":9000000,"interval_ns":1000,"figures":[["a",1,2]],"machine_speed":[1,2,3,0],"times_turns":true,"sampling":{"sample_bytes":1,"old_sample_bytes":1,"major_slice_bytes":0,"minor_bytes":0,"promoted_bytes":0,"strata":[[1,2,3,4]]}}
{"type":"file","id":1,"path":"/a","build_id":"ab"}
{"type":"location","id":1,"file":1,"location":["ocaml",16,32,20,[["A.f","a.ml",1,2]],"Other",["A.g","a.ml",3,0]]}
{"type":"location","id":2,"file":1,"location":["major_gc",32,48,40,[["mark","",0,0]],"Marking"]}
{"type":"process","pid":7,"program":"a","command":"a","start_ns":1,"end_ns":9,"cpu_ns":5,"wait_status":0,"heap_bytes":null,"collector":null,"memory":[[2,3,4,5]],"launchers":["b"]}
{"type":"counter","name":"c","description":"d","in_bytes":true,"is_rate":false,"changes":[[2,3]]}
{"type":"bucket","tid":7,"thread_name":"a","series":"cpu","labels":0,"start_ns":2,"interval_ns":1000})";
// kStacks is the encoding of a bucket with two stacks, which have one and two samples.
constexpr std::string_view kStacks{"\0\1\1\1\0\1\1\1\2\2\5\1\5\3", 14};

inline std::string read_batch(std::string_view messages, std::string_view stacks) {
  BatchReader reader;
  std::istringstream lines{std::string(messages)};
  for (std::string line; std::getline(lines, line);) {
    std::optional<Reply> message = decode_reply(nlohmann::json::parse(line, nullptr, false));
    if (!message) continue;
    if (auto* bucket = std::get_if<reply::Bucket>(&*message)) bucket->stacks = gzip(stacks);
    reader.take(std::move(*message));
  }
  return use(build_profile(std::move(reader).finish(), {}));
}

inline std::string sound_reply() {
  Rows rows;
  rows.append(0x10, kFunctionEntry);
  ParseReply reply{"", {}, {label("A.f", Role::kOCaml)}};
  reply.info.unwind_table = encode_table(
      {0, 0x200}, rows, std::array{ocaml::Descriptor{.return_address = 0x20, .frame_size = 16}});
  return encode_message(reply);
}

inline void read_reply(std::string_view bytes) {
  const auto reply = decode_message<ParseReply>(std::string(bytes));
  if (!is_sound(reply, {.kind = ParseRequest::Kind::kLoad, .frames = {{}}})) throw Error("unsound");
  walk_table(reply.info.unwind_table, kCode, {kCode.start + 0x1f, kCode.start + 0x100});
  Profile profile;
  StackBuilder builder(profile);
  const Library library{"a", reply.info.build_id};
  const auto tip = builder.push({}, builder.add_place(reply.locations[0], &library));
  profile.tracks.emplace_back().series.front().push_back({0, 1, tip.stack});
  use(std::move(profile));
}

struct Decoder {
  std::string_view name;
  std::string seed;
  void (*read)(std::string_view);
};

inline std::vector<Decoder> decoders() {
  using Text = std::string_view;
  std::string pprof;
  write_pprof(read_firefox(read_batch(kMessages, kStacks)), kCpuTime,
              [&](Text piece) { pprof += piece; });
  return {
      {"parser_reply", sound_reply(), read_reply},
      {"request",
       R"({"version":1,"type":"record","client":7,"pids":[1,2],"frequency":99,"recursion":"keep"})",
       [](Text text) { std::ignore = encode_request(parse_request(text)); }},
      {"messages", std::string(kMessages), [](Text text) { read_batch(text, kStacks); }},
      {"bucket", std::string(kStacks), [](Text text) { read_batch(kMessages, text); }},
      {"profile", read_batch(kMessages, kStacks),
       [](Text text) { use(read_firefox(std::string(text))); }},
      {"pprof", pprof, [](Text text) { use(read_pprof(text, "title")); }},
      {"folded", "a;camlA__f_12+0x1f;read_[k] 12\r\n# note\na;A.(fun:3) 0.5\n",
       [](Text text) { use(read_folded(text, "title")); }},
  };
}

}  // namespace ocs::fuzz

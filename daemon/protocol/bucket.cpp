#include "daemon/protocol/bucket.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "symbolizer/base/gzip.h"
#include "symbolizer/base/text.h"
#include "symbolizer/model/depth_first.h"
#include "symbolizer/ocaml/runtime_functions.h"

namespace ocs {
namespace {

constexpr std::size_t kMaxBucketBytes = 256 << 20;
// In the order of Role.
constexpr std::array kRoleNames = {"label",  "ocaml",  "minor_gc", "major_gc", "runtime",
                                   "bridge", "helper", "c",        "kernel"};

}  // namespace

BucketEncoder::BucketEncoder(const RawStacks& stacks,
                             const std::function<std::uint64_t(FrameKey)>& id_of)
    : stacks_(stacks) {
  for (const RawStackId id : stacks.ids()) {
    const auto [key, parent] = stacks[id];
    nodes_.add({id_of(key), parent == kNone<RawStackId> ? 0 : nodes_[parent].depth + 1});
  }
  std::uint32_t rank = 0;
  depth_first(
      stacks, [&](RawStackId id) { nodes_[id].rank = rank++; }, [](RawStackId) {});
}

std::vector<Bucket> BucketEncoder::encode(const Thread& thread) const {
  std::vector<Bucket> buckets;
  for (const SeriesId id : kSeriesIds) {
    std::map<Labels, std::vector<RawSample>> by_labels;
    for (const RawSample& sample : thread.series[id]) by_labels[sample.labels].push_back(sample);
    for (auto& [labels, samples] : by_labels) {
      const auto [first, last] = std::ranges::minmax(samples, {}, &RawSample::time);
      std::ranges::sort(
          samples, {}, [&](const RawSample& s) { return std::pair(nodes_[s.stack].rank, s.time); });
      buckets.push_back(
          {kSeries[id].name, labels, first.time, last.time, encode(samples, first.time)});
    }
  }
  return buckets;
}

std::string BucketEncoder::encode(std::span<const RawSample> samples, Time start) const {
  std::string bytes;
  const auto add = [&](std::uint64_t number) { protozero::add_varint_to_buffer(&bytes, number); };
  std::vector<RawStackId> path;  // The nodes of the stack before, root first.
  while (!samples.empty()) {
    const RawStackId stack = samples.front().stack;
    std::size_t shared = nodes_[stack].depth + 1;
    path.resize(shared, kNone<RawStackId>);
    for (RawStackId id = stack; shared != 0 && path[shared - 1] != id; id = stacks_[id].parent)
      path[--shared] = id;
    add(shared);
    add(path.size() - shared);
    for (const RawStackId id : std::span(path).subspan(shared)) add(nodes_[id].location);

    const auto others =
        std::ranges::find_if(samples, [&](const RawSample& s) { return s.stack != stack; });
    add(static_cast<std::uint64_t>(others - samples.begin()));
    std::uint64_t last = 0;
    for (const RawSample& sample : std::span(samples.begin(), others)) {
      const std::uint64_t microseconds = (sample.time - start) / 1000;
      add(microseconds - std::exchange(last, microseconds));
      add(sample.weight);
      if ((sample.labels & kFollowed) == 0) continue;
      add(sample.life.proven_ms);
      add(sample.life.longest_ms);
    }
    samples = {others, samples.end()};
  }
  return gzip(bytes);
}

void decode_bucket(std::string_view bucket, Labels labels, const StackVisitor& visit) try {
  const std::string bytes = gunzip(bucket, kMaxBucketBytes);
  const char* next = bytes.data();
  const char* const end = next + bytes.size();
  const auto read = [&] { return protozero::decode_varint(&next, end); };
  std::vector<std::uint64_t> others;
  std::vector<Tick> ticks;
  std::size_t depth = 0;
  while (next != end) {
    others.clear();
    ticks.clear();
    const std::size_t shared = read();
    for (auto count = read(); count > 0; count--) others.push_back(read());
    Time time = 0;
    for (auto count = read(); count > 0; count--) {
      ticks.push_back({time += read() * 1000, read()});
      if ((labels & kFollowed) != 0)
        ticks.back().life = {static_cast<std::uint32_t>(read()),
                             static_cast<std::uint32_t>(read())};
    }
    if (shared > depth || shared + others.size() == 0) throw Error("a bucket's stacks are damaged");
    depth = shared + others.size();
    visit(shared, others, ticks);
  }
} catch (const protozero::exception&) {
  throw Error("a bucket's stacks end early");
}

nlohmann::json encode_location(const Location& location) {
  nlohmann::json frames;
  for (const SourceFrame& frame : location.frames)
    frames.push_back({printable(frame.function), printable(frame.file), frame.line, frame.column});
  nlohmann::json description = {kRoleNames.at(static_cast<std::size_t>(location.role)),
                                location.function.start, location.function.end, location.address,
                                frames};
  if (location.observed != Activity::kOther) description.push_back(name_of(location.observed));
  return description;
}

Location decode_location(const nlohmann::json& description) {
  const auto* role = std::ranges::find(kRoleNames, description.at(0).get<std::string>());
  Location location{
      .frames = {},
      .role = role == kRoleNames.end() ? Role::kC : static_cast<Role>(role - kRoleNames.begin()),
      .observed =
          activity_named(description.size() > 5 ? description.at(5).get<std::string>() : ""),
      .function = {description.at(1), description.at(2)},
      .address = description.at(3)};
  for (const nlohmann::json& frame : description.at(4))
    location.frames.push_back({frame.at(0), frame.at(1), frame.at(2), frame.at(3)});
  if (location.frames.empty()) throw Error("a location has no frames");
  location.named = ocaml::activity_of(location.frames[0].function);
  return location;
}

}  // namespace ocs

#include "daemon/history/bucket.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "symbolizer/base/gzip.h"
#include "symbolizer/base/text.h"

namespace ocs {
namespace {

constexpr std::size_t kMaxBucketBytes = 256 << 20;
// In the order of Role.
constexpr std::array kRoleNames = {"label",  "ocaml",  "minor_gc", "major_gc", "runtime",
                                   "bridge", "helper", "c",        "kernel"};

}  // namespace

std::string encode_bucket(const BucketStacks& stacks) {
  std::string bytes;
  const auto add = [&](std::uint64_t number) { protozero::add_varint_to_buffer(&bytes, number); };
  std::span<const std::uint64_t> previous;
  for (const auto& [frames, ticks] : stacks) {
    const std::span<const std::uint64_t> others(std::ranges::mismatch(frames, previous).in1,
                                                frames.end());
    add(frames.size() - others.size());
    add(others.size());
    for (const std::uint64_t frame : others) add(frame);
    add(ticks.size());
    std::uint64_t last = 0;
    for (const Tick& tick : ticks) {
      add(tick.time / 1000 - std::exchange(last, tick.time / 1000));
      add(tick.weight);
    }
    previous = frames;
  }
  return gzip(bytes);
}

void decode_bucket(std::string_view bucket, const StackVisitor& visit) try {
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
    for (auto count = read(); count > 0; count--)
      ticks.push_back({time += read() * 1000, static_cast<std::uint32_t>(read())});
    if (shared > depth || shared + others.size() == 0) throw Error("a bucket's stacks are damaged");
    depth = shared + others.size();
    visit(shared, others, ticks);
  }
} catch (const protozero::exception&) {
  throw Error("a bucket's stacks end early");
}

std::string encode_location(const Location& location) {
  const auto quoted = [](const std::string& text) {
    return replace_all(replace_all(printable(text), "\\", "\\\\"), "\"", "\\\"");
  };
  std::string frames;
  for (const SourceFrame& frame : location.frames)
    frames += fmt::format(R"({}["{}","{}",{},{}])", frames.empty() ? "" : ",",
                          quoted(frame.function), quoted(frame.file), frame.line, frame.column);
  const std::string observed = location.observed == Activity::kOther
                                   ? ""
                                   : fmt::format(R"(,"{}")", name_of(location.observed));
  return fmt::format(
      R"(["{}",{},{},{},[{}]{}])", kRoleNames.at(static_cast<std::size_t>(location.role)),
      location.function.start, location.function.end, location.address, frames, observed);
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
  return location;
}

}  // namespace ocs

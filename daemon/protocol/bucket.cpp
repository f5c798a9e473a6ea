#include "daemon/protocol/bucket.h"

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "symbolizer/base/gzip.h"
#include "symbolizer/model/depth_first.h"

namespace ocs {
namespace {

constexpr std::size_t kMaxBucketBytes = 256 << 20;

}  // namespace

BucketEncoder::BucketEncoder(const RawStacks& stacks) : stacks_(stacks) {
  for (const RawStackId id : stacks.ids()) {
    const RawStackId parent = stacks.parent_of(id);
    nodes_.add({parent == kNone<RawStackId> ? 0 : nodes_[parent].depth + 1});
  }
  std::uint32_t rank = 0;
  depth_first(
      stacks, [&](RawStackId id) { nodes_[id].rank = rank++; }, [](RawStackId) {});
}

std::vector<Bucket> BucketEncoder::encode(const Thread& thread, const LocationIds& id_of) const {
  std::vector<Bucket> buckets;
  for (const SeriesId id : kSeriesIds) {
    std::map<Labels, std::vector<RawSample>> by_labels;
    for (const RawSample& sample : thread.series[id]) by_labels[sample.labels].push_back(sample);
    for (auto& [labels, samples] : by_labels) {
      const auto [first, last] = std::ranges::minmax(samples, {}, &RawSample::time);
      std::ranges::sort(
          samples, {}, [&](const RawSample& s) { return std::pair(nodes_[s.stack].rank, s.time); });
      buckets.push_back(
          {kSeries[id].name, labels, first.time, last.time, encode(samples, first.time, id_of)});
    }
  }
  return buckets;
}

std::string BucketEncoder::encode(std::span<const RawSample> samples, Time start,
                                  const LocationIds& id_of) const {
  std::string bytes;
  const auto add = [&](std::uint64_t number) { protozero::add_varint_to_buffer(&bytes, number); };
  std::vector<RawStackId> path;  // The nodes of the previously encoded stack, root first.
  while (!samples.empty()) {
    const RawStackId stack = samples.front().stack;
    std::size_t shared = nodes_[stack].depth + 1;
    path.resize(shared, kNone<RawStackId>);
    for (RawStackId id = stack; shared != 0 && path[shared - 1] != id; id = stacks_[id].parent)
      path[--shared] = id;
    add(shared);
    add(path.size() - shared);
    for (const RawStackId id : std::span(path).subspan(shared)) add(id_of(stacks_[id].key));

    const auto others =
        std::ranges::find_if(samples, [&](const RawSample& s) { return s.stack != stack; });
    add(static_cast<std::uint64_t>(others - samples.begin()));
    std::uint64_t last = 0;
    for (const RawSample& sample : std::span(samples.begin(), others)) {
      const std::uint64_t microseconds = (sample.time - start) / 1000;
      add(microseconds - std::exchange(last, microseconds));
      add(sample.weight);
      if ((sample.labels & kInStratum) != 0) add(sample.stratum);
      if ((sample.labels & kTracked) == 0) continue;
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
  std::vector<BucketSample> samples;
  std::size_t depth = 0;
  while (next != end) {
    others.clear();
    samples.clear();
    const std::size_t shared = read();
    for (auto count = read(); count > 0; count--) others.push_back(read());
    Time time = 0;
    for (auto count = read(); count > 0; count--) {
      samples.push_back({time += read() * 1000, read()});
      if ((labels & kInStratum) != 0) samples.back().stratum = static_cast<std::uint32_t>(read());
      if ((labels & kTracked) != 0)
        samples.back().life = {static_cast<std::uint32_t>(read()),
                               static_cast<std::uint32_t>(read())};
    }
    if (shared > depth || shared + others.size() == 0) throw Error("a bucket's stacks are damaged");
    depth = shared + others.size();
    visit(shared, others, samples);
  }
} catch (const protozero::exception&) {
  throw Error("a bucket's stacks end early");
}

}  // namespace ocs

// The encodings of a batch's samples and of a location, as schemas/history.sql describes them. The
// socket carries both as they are stored.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <span>

#include "daemon/model/batch.h"

namespace ocs {

struct Tick {
  Time time;  // It counts from the bucket's start.
  std::uint64_t weight;
  Life life{};
};

// The samples of one thread that have the same series and labels.
struct Bucket {
  const char* series;
  Labels labels;
  Time start;  // These two are the times of its first and last samples.
  Time end;
  std::string stacks;
};

class BucketEncoder {
 public:
  // `id_of` gives the number by which a bucket refers to a frame's location.
  BucketEncoder(const RawStacks& stacks, const std::function<std::uint64_t(FrameKey)>& id_of);

  [[nodiscard]] std::vector<Bucket> encode(const Thread& thread) const;

 private:
  struct Node {
    std::uint64_t location;
    std::uint32_t depth;
    std::uint32_t rank = 0;  // It gives depth-first order, in which similar stacks are together.
  };

  [[nodiscard]] std::string encode(std::span<const RawSample> samples, Time start) const;

  const RawStacks& stacks_;
  Table<RawStackId, Node> nodes_;
};

// A stack is the first `shared` frames of the one before, and then `others`.
using StackVisitor = std::function<void(std::size_t shared, std::span<const std::uint64_t> others,
                                        std::span<const Tick>)>;
// Throws if it is damaged.
void decode_bucket(std::string_view bucket, Labels labels, const StackVisitor& visit);

[[nodiscard]] nlohmann::json encode_location(const Location& location);
[[nodiscard]] Location decode_location(const nlohmann::json& description);

}  // namespace ocs

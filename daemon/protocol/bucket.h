// The encoding of a thread's samples that schemas/history.sql describes. The socket carries a
// bucket just as the history stores it.
#pragma once

#include <functional>
#include <span>

#include "daemon/model/batch.h"

namespace ocs {

// The samples of one thread that have the same series and labels.
struct Bucket {
  const char* series;
  Labels labels;
  Time start;  // A bucket starts at its first sample, and ends at its last.
  Time end;
  std::string stacks;
};

class BucketEncoder {
 public:
  // Returns the id under which an encoded bucket refers to a frame's location.
  using LocationIds = std::function<std::uint64_t(RawFrameId)>;

  explicit BucketEncoder(const RawStacks& stacks);

  [[nodiscard]] std::vector<Bucket> encode(const Thread& thread, const LocationIds& id_of) const;

 private:
  struct Node {
    std::uint32_t depth;
    std::uint32_t rank = 0;  // Sorting by depth-first rank puts similar stacks next to each other.
  };

  [[nodiscard]] std::string encode(std::span<const RawSample> samples, Time start,
                                   const LocationIds& id_of) const;

  const RawStacks& stacks_;
  Table<RawStackId, Node> nodes_;
};

struct BucketSample {
  Time since_start;
  std::uint64_t weight;
  Lifetime life{};
  std::uint32_t stratum = 0;
};

// A stack in a bucket is the first `shared` frames of the stack before it, and then `others`.
using StackVisitor = std::function<void(std::size_t shared, std::span<const std::uint64_t> others,
                                        std::span<const BucketSample>)>;
// Visits each stack of an encoded bucket. Throws if the bucket is damaged.
void decode_bucket(std::string_view bucket, Labels labels, const StackVisitor& visit);

}  // namespace ocs

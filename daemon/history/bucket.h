// The encodings of a bucket's stacks and of a location, as schemas/history.sql describes them. The
// socket carries both as they are stored.
#pragma once

#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <span>

#include "daemon/system/clock.h"
#include "symbolizer/names/location.h"

namespace ocs {

struct Tick {
  Time time;  // Since the bucket's start.
  std::uint32_t weight;
};

// From the ids of a stack's locations, root first, to its samples in time order.
using BucketStacks = std::map<std::vector<std::uint64_t>, std::vector<Tick>>;

[[nodiscard]] std::string encode_bucket(const BucketStacks& stacks);

// A stack is the first `shared` frames of the one before, and then `others`.
using StackVisitor = std::function<void(std::size_t shared, std::span<const std::uint64_t> others,
                                        std::span<const Tick>)>;
// Throws if it is damaged.
void decode_bucket(std::string_view bucket, const StackVisitor& visit);

[[nodiscard]] std::string encode_location(const Location& location);
[[nodiscard]] Location decode_location(const nlohmann::json& description);

}  // namespace ocs

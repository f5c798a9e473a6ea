#include "daemon/process/pool.h"

#include <algorithm>

namespace ocs {
namespace {

// Blocks start and end on 32 bytes, so that an ocs_mapping is in one cache line.
constexpr std::uint32_t kGrainWords = 8;

}  // namespace

void Pool::Release::operator()(const Extent* extent) const {
  pool->released_.emplace_back(kForever, *std::unique_ptr<const Extent>(extent));
}

Pool::Pool(std::span<std::uint32_t> words) : words_(words) {
  free_[0] = static_cast<std::uint32_t>(words.size());
}

Pool::Block Pool::store(std::span<const std::byte> bytes) {
  const std::size_t size = (bytes.size() / sizeof(std::uint32_t) / kGrainWords + 1) * kGrainWords;
  const auto room =
      std::ranges::find_if(free_, [&](const auto& range) { return range.second >= size; });
  if (room == free_.end()) return {nullptr, {this}};
  const Extent extent{room->first, static_cast<std::uint32_t>(size)};
  if (room->second > size) free_[extent.start + extent.size] = room->second - extent.size;
  free_.erase(room);
  used_ += size;
  peak_ = std::max(peak_, used_);
  std::ranges::copy(bytes, std::as_writable_bytes(words_.subspan(extent.start)).begin());
  return {new Extent(extent), {this}};
}

void Pool::reclaim(Time time) {
  for (auto& [since, extent] : released_) since = std::min(since, time);
  for (; !released_.empty() && released_.front().first + kReuseDelay <= time;
       released_.pop_front()) {
    const auto [start, size] = released_.front().second;
    used_ -= size;
    auto range = free_.emplace(start, size).first;
    if (range != free_.begin() && std::prev(range)->first + std::prev(range)->second == start) {
      std::prev(range)->second += size;
      range = std::prev(free_.erase(range));
    }
    if (const auto next = free_.find(start + size); next != free_.end()) {
      range->second += next->second;
      free_.erase(next);
    }
  }
}

}  // namespace ocs

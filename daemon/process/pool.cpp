#include "daemon/process/pool.h"

#include <algorithm>

#include "bpf/abi/tables.h"

namespace ocs {
namespace {

std::uint32_t first_segment(Pool::Extent extent) { return extent.start / OCS_SEGMENT_WORDS; }
std::uint32_t end_segment(Pool::Extent extent) {
  return (extent.start + extent.size - 1) / OCS_SEGMENT_WORDS + 1;
}

}  // namespace

void Pool::Release::operator()(const Extent* extent) const {
  pool->released_.emplace_back(kForever, *std::unique_ptr<const Extent>(extent));
}

Pool::Pool(std::span<std::uint32_t> words, PoolMemory* memory, bool is_shared)
    : words_(words),
      memory_(memory),
      blocks_in_segment_(words.size() / OCS_SEGMENT_WORDS + 1),
      quota_(is_shared ? words.size() / 2 : words.size()) {
  free_[0] = static_cast<std::uint32_t>(words.size());
}

bool Pool::hold_segments(Extent extent) {
  for (std::uint32_t i = first_segment(extent); i < end_segment(extent); i++) {
    if (blocks_in_segment_[i] == 0 && memory_ != nullptr && !memory_->add_segment(i)) {
      release_segments(first_segment(extent), i);
      return false;
    }
    blocks_in_segment_[i]++;
  }
  return true;
}

void Pool::release_segments(std::uint32_t first, std::uint32_t end) {
  for (std::uint32_t i = first; i < end; i++) {
    if (--blocks_in_segment_[i] == 0 && memory_ != nullptr) memory_->remove_segment(i);
  }
}

Pool::Block Pool::store(std::span<const std::byte> bytes, Priority priority, std::uint32_t user) {
  const std::size_t size =
      (bytes.size() / sizeof(std::uint32_t) / OCS_LINE_WORDS + 1) * OCS_LINE_WORDS;
  if (user != 0 && used_by_user_[user] + size > quota_) return {nullptr, {this}};
  const std::size_t limit = priority == Priority::kOCaml ? words_.size() : words_.size() / 5 * 4;
  const auto room =
      std::ranges::find_if(free_, [&](const auto& range) { return range.second >= size; });
  if (room == free_.end() || room->first + size > limit) return {nullptr, {this}};
  const Extent extent{room->first, static_cast<std::uint32_t>(size), user};
  if (!hold_segments(extent)) return {nullptr, {this}};
  if (room->second > size) free_[extent.start + extent.size] = room->second - extent.size;
  free_.erase(room);
  used_ += size;
  used_by_user_[user] += size;
  peak_ = std::max(peak_, used_);
  std::ranges::copy(bytes, std::as_writable_bytes(words_.subspan(extent.start)).begin());
  return {new Extent(extent), {this}};
}

void Pool::reclaim(Time time) {
  for (auto& [since, extent] : released_) since = std::min(since, time);
  for (; !released_.empty() && released_.front().first + kReuseDelay <= time;
       released_.pop_front()) {
    const Extent extent = released_.front().second;
    release_segments(first_segment(extent), end_segment(extent));
    const auto [start, size, user] = extent;
    used_by_user_[user] -= size;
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

#include "daemon/live/pool_maps.h"

#include <bpf/bpf.h>

#include "daemon/linux/requirements.h"
#include "daemon/pipeline/deferred_unwinder.h"

namespace ocs {
namespace {

constexpr std::uint32_t kSegmentBytes = OCS_SEGMENT_WORDS * sizeof(std::uint32_t);
constexpr std::size_t kAllWords = OCS_POOL_WORDS + DeferredUnwinder::kReservedWords;
// A part of the pool with no BPF map is anonymous memory, which reads as zeroes and takes no RAM.
constexpr int kUnbacked = MAP_PRIVATE | MAP_ANONYMOUS;

Fd create_segment() {
  bpf_map_create_opts options{};
  options.sz = sizeof options;
  options.map_flags = BPF_F_MMAPABLE;
  return Fd(bpf_map_create(BPF_MAP_TYPE_ARRAY, "pool_segment", sizeof(std::uint32_t), kSegmentBytes,
                           1, &options));
}

}  // namespace

PoolMaps::PoolMaps() {
  const std::size_t bytes = kAllWords * sizeof(std::uint32_t);
  void* start = mmap(nullptr, bytes, PROT_READ, kUnbacked, -1, 0);
  if (start == MAP_FAILED)
    throw system_error("cannot map the table pool", "raise the limit on address space (ulimit -v)");
  addresses_ = {start, Unmap{bytes}};
  const std::span reserved = words().last(DeferredUnwinder::kReservedWords);

  // The pool's first segment is also the template for the inner maps, and is never removed.
  Fd first = create_segment();
  bpf_map_create_opts options{};
  options.sz = sizeof options;
  options.inner_map_fd = static_cast<std::uint32_t>(first.get());
  if (first) {
    segments_ = Fd(bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, "pool", sizeof(std::uint32_t),
                                  sizeof(std::uint32_t), OCS_MAX_SEGMENTS, &options));
  }
  if (!segments_ || mprotect(reserved.data(), reserved.size_bytes(), PROT_READ | PROT_WRITE) != 0 ||
      !add_map(0, std::move(first)))
    throw system_error("cannot create the table pool", kPrivilegeHint);
}

std::span<std::uint32_t> PoolMaps::words() const {
  return {static_cast<std::uint32_t*>(addresses_.get()), kAllWords};
}

std::uint64_t PoolMaps::peak_bytes() const { return peak_count_ * kSegmentBytes; }

bool PoolMaps::map_at(std::uint32_t number, int protection, int flags, int fd) const {
  return mmap(&words()[std::size_t{number} * OCS_SEGMENT_WORDS], kSegmentBytes, protection,
              flags | MAP_FIXED, fd, 0) != MAP_FAILED;
}

bool PoolMaps::add_map(std::uint32_t number, Fd map) {
  // Resetting the future waits until the segment's old BPF map has been removed, so that no stack
  // walk looks for a new unwind table in the old map.
  changes_.at(number) = {};
  if (!map || !map_at(number, PROT_READ | PROT_WRITE, MAP_SHARED, map.get())) return false;
  changes_.at(number) = std::async(std::launch::async, [this, number, map = std::move(map)] {
    const int value = map.get();
    bpf_map_update_elem(fd(), &number, &value, BPF_ANY);
  });
  peak_count_ = std::max(peak_count_, ++count_);
  return true;
}

bool PoolMaps::add_segment(std::uint32_t number) {
  return number == 0 || add_map(number, create_segment());
}

void PoolMaps::remove_segment(std::uint32_t number) {
  if (number == 0) return;
  changes_.at(number) = {};
  std::ignore = map_at(number, PROT_READ, kUnbacked, -1);
  changes_.at(number) =
      std::async(std::launch::async, [this, number] { bpf_map_delete_elem(fd(), &number); });
  count_--;
}

}  // namespace ocs

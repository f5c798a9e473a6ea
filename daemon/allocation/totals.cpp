#include "daemon/allocation/totals.h"

#include <fmt/core.h>

#include <cmath>

#include "daemon/terminal/quantities.h"

namespace ocs {
namespace {

// What the turning of watchpoints and the reading of counts at odd moments can account for.
constexpr double kSlack = 0.02;
constexpr double kEnoughSamples = 50;
constexpr double kNoticeableBytes = 4 << 20;

// The hits of one turn have a word in common, so they vary as one.
class Clusters {
 public:
  void add(const RawAllocation& allocation) {
    if (allocation.time - start_ > kSpan) {
      start_ = allocation.time;
      current_ = 0;
    }
    const auto bytes = static_cast<double>(allocation.bytes);
    squares_ += bytes * (2 * current_ + bytes);
    current_ += bytes;
    sum_ += bytes;
  }
  [[nodiscard]] double bytes() const { return sum_; }
  [[nodiscard]] double typical_bytes() const { return squares_ / std::max(sum_, 1.0); }

 private:
  static constexpr Time kSpan = 2 * kMillisecond;
  Time start_ = 0;
  double current_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

void for_each_allocation(std::span<const std::shared_ptr<Lifetime>> lifetimes, auto visit) {
  for (const auto& lifetime : lifetimes) {
    for (auto& [tid, thread] : lifetime->threads) {
      for (RawAllocation& allocation : thread.allocations) visit(*lifetime, allocation);
    }
  }
}

}  // namespace

AllocationTotals settle_allocations(std::span<const std::shared_ptr<Lifetime>> lifetimes,
                                    std::vector<std::string>& caveats) {
  AllocationTotals totals{.enabled = true};
  for (const auto& lifetime : lifetimes) {
    totals.unwatched += lifetime->unwatched_bytes;
    if (lifetime->heap.empty()) continue;
    totals.minor.counted += lifetime->heap.back().minor;
    totals.promoted.counted += lifetime->heap.back().promoted;
    totals.major.counted +=
        static_cast<std::uint64_t>(std::max<std::int64_t>(lifetime->heap.back().major, 0));
  }
  Clusters minor_clusters;
  Clusters promoted_clusters;
  double shared_out = 0;
  for_each_allocation(lifetimes, [&](const Lifetime& lifetime, const RawAllocation& allocation) {
    totals.samples++;
    totals.promoted_samples += allocation.promoted ? 1U : 0U;
    // A process's counts go with it, so its last moments have none.
    if (lifetime.heap.empty() || allocation.time > lifetime.heap.back().time) return;
    (allocation.in_major_heap ? totals.major : totals.minor).estimated += allocation.bytes;
    if (allocation.promoted) totals.promoted.estimated += allocation.bytes;
    if (!allocation.in_major_heap) minor_clusters.add(allocation);
    if (allocation.promoted) promoted_clusters.add(allocation);
    if (allocation.in_major_heap && allocation.stands_for_others)
      shared_out += static_cast<double>(allocation.bytes);
  });

  const auto number = [](std::uint64_t bytes) { return static_cast<double>(bytes); };
  const auto agrees = [&](const AllocationTotals::Coverage& coverage, double noise, double most,
                          std::string_view what) {
    const double difference = std::abs(number(coverage.estimated) - number(coverage.counted));
    if (difference <= std::min(noise, most * number(coverage.counted)))
      return coverage.estimated != 0;
    if (difference >= kNoticeableBytes) {
      caveats.push_back(fmt::format("the samples account for {:.0f}% of the {} {}",
                                    100 * coverage.ratio(), show_bytes(number(coverage.counted)),
                                    what));
    }
    return false;
  };
  const auto noise_of = [&](std::uint64_t counted, const Clusters& clusters) {
    return 3.5 * std::sqrt(number(counted) * clusters.typical_bytes()) + kSlack * number(counted);
  };
  const bool minor = agrees(totals.minor, noise_of(totals.minor.counted, minor_clusters), 0.25,
                            "allocated in minor heaps, so their shares may be biased");
  const bool promoted =
      agrees(totals.promoted,
             noise_of(totals.promoted.counted,
                      totals.promoted.estimated == 0 ? minor_clusters : promoted_clusters),
             1, "promoted, so their shares may be biased");
  agrees(totals.major, 0.1 * number(totals.major.counted), 1,
         totals.major.ratio() < 1
             ? "allocated straight in the major heap, where what is unmarshalled is not seen"
             : "allocated straight in the major heap");
  for (const auto& [clusters, what] :
       {std::pair(minor_clusters, "minor allocation"), {promoted_clusters, "promotion"}}) {
    const double independent = clusters.bytes() / std::max(clusters.typical_bytes(), 1.0);
    if (independent < kEnoughSamples && clusters.bytes() >= kNoticeableBytes) {
      caveats.push_back(fmt::format(
          "the shares of {} are rough, as they rest on only {:.0f} independent samples; "
          "record for longer, or raise --max-overhead",
          what, independent));
    }
  }
  if (shared_out > std::max(kNoticeableBytes, 0.1 * number(totals.major.counted))) {
    caveats.push_back(fmt::format(
        "large blocks came too fast to see each one: {} of the major heap's goes to "
        "those that were seen, which favours short bursts, and may include what was unmarshalled",
        show_bytes(shared_out)));
  }
  if (number(totals.unwatched) > std::max(kNoticeableBytes, 0.05 * number(totals.minor.counted)))
    caveats.push_back(
        show_bytes(number(totals.unwatched)) +
        " allocated as programs started, before their heaps were found, is in no sample");
  if (!minor) return totals;

  const double survivors =
      promoted ? number(totals.promoted.counted) : number(totals.promoted.estimated);
  const double promoted_scale = survivors / std::max(number(totals.promoted.estimated), 1.0);
  const double other_scale =
      std::max(number(totals.minor.counted) - survivors, 0.0) /
      std::max(number(totals.minor.estimated - totals.promoted.estimated), 1.0);
  for_each_allocation(lifetimes, [&](const Lifetime&, RawAllocation& allocation) {
    const double scale = allocation.promoted ? (promoted ? promoted_scale : 1) : other_scale;
    if (!allocation.in_major_heap)
      allocation.bytes =
          static_cast<std::uint64_t>(std::clamp(number(allocation.bytes) * scale, 1.0, 1e15));
  });
  return totals;
}

}  // namespace ocs

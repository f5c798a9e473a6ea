#include "symbolizer/model/live.h"

namespace ocs {
namespace {

void for_each_followed(auto& profile, auto visit) {
  for (auto& track : profile.tracks) {
    for (auto& samples : track.series) {
      for (auto& sample : samples) {
        if ((sample.labels & kTracked) != 0) visit(sample);
      }
    }
  }
}

Time find_peak(const Profile& profile) {
  std::vector<std::pair<Time, std::int64_t>> changes;
  for_each_followed(profile, [&](const Sample& sample) {
    changes.emplace_back(sample.time, static_cast<std::int64_t>(sample.weight));
    changes.emplace_back(last_alive(sample), -changes.back().second);
  });
  std::ranges::sort(changes);
  std::pair<std::int64_t, Time> peak;
  std::int64_t bytes = 0;
  for (const auto& [time, change] : changes) peak = std::max(peak, {bytes += change, time});
  return peak.second;
}

}  // namespace

void mark_live(Profile& profile, std::optional<Time> end) {
  const Time peak = find_peak(profile);
  for_each_followed(profile, [&](Sample& sample) {
    const auto is_alive = [&](Time time) {
      return sample.time <= time && time < last_alive(sample);
    };
    const bool is_live =
        end < profile.duration_ns && end ? is_alive(*end) : (sample.labels & kAliveAtEnd) != 0;
    sample.labels = static_cast<Labels>((sample.labels % kLive) | (is_live ? kLive : 0) |
                                        (is_alive(peak) ? kLiveAtPeak : 0));
  });
}

bool has_lifetimes(const Profile& profile) {
  bool any = false;
  for_each_followed(profile, [&](const Sample&) { any = true; });
  return any;
}

}  // namespace ocs

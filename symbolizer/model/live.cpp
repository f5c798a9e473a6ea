#include "symbolizer/model/live.h"

namespace ocs {
namespace {

void for_each_live(auto& profile, auto visit) {
  for (auto& track : profile.tracks) {
    for (auto& sample : track.series[SeriesId::kLiveBytes])
      visit(sample, profile.sampling.strata.at(sample.stratum));
  }
}

Time find_peak(const Profile& profile, Time end) {
  std::vector<std::pair<Time, std::int64_t>> changes;
  for_each_live(profile, [&](const Sample& sample, const Stratum& stratum) {
    if (stratum.from > end) return;
    changes.emplace_back(stratum.from, static_cast<std::int64_t>(sample.weight));
    changes.emplace_back(stratum.until, -changes.back().second);
  });
  std::ranges::sort(changes);
  std::pair<std::int64_t, Time> peak;
  std::int64_t bytes = 0;
  for (const auto& [time, change] : changes) peak = std::max(peak, {bytes += change, time});
  return peak.second;
}

}  // namespace

void add_live_bytes_of_tracked_blocks(Profile& profile) {
  if (!profile.sampling.strata.empty()) return;
  for (Track& track : profile.tracks) {
    for (Sample sample : track.series[SeriesId::kAllocation]) {
      if ((sample.labels & kTracked) == 0) continue;
      sample.stratum = static_cast<std::uint32_t>(profile.sampling.strata.size());
      profile.sampling.strata.push_back({sample.time, last_alive(sample)});
      sample.labels = kInStratum | (sample.labels & kAliveAtEnd);
      track.series[SeriesId::kLiveBytes].push_back(sample);
    }
  }
}

void mark_live(Profile& profile, std::optional<Time> end) {
  const Time peak = find_peak(profile, end.value_or(kForever));
  for_each_live(profile, [&](Sample& sample, const Stratum& stratum) {
    const auto counts_at = [&](Time time) { return stratum.from <= time && time < stratum.until; };
    const bool is_live =
        end < profile.duration_ns && end ? counts_at(*end) : (sample.labels & kAliveAtEnd) != 0;
    sample.labels =
        static_cast<Labels>((sample.labels & ~(kLive | kLiveAtPeak)) | (is_live ? kLive : 0) |
                            (counts_at(peak) ? kLiveAtPeak : 0));
  });
}

Time moment_of(const Profile& profile, Labels label) {
  Time moment = 0;
  for_each_live(profile, [&](const Sample& sample, const Stratum& stratum) {
    if ((sample.labels & label) != 0) moment = std::max(moment, stratum.from);
  });
  return moment;
}

bool sums_several_moments(const Profile& profile, Labels label) {
  const Time moment = moment_of(profile, label);
  bool has_earlier = false;
  for_each_live(profile, [&](const Sample& sample, const Stratum& stratum) {
    has_earlier |= (sample.labels & label) != 0 && stratum.until <= moment;
  });
  return has_earlier;
}

}  // namespace ocs

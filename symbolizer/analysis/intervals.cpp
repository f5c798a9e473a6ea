#include "symbolizer/analysis/intervals.h"

#include "symbolizer/model/score_interval.h"

namespace ocs {
namespace {

constexpr double kDeviations = 2;
// Weights are whole bytes, so they can fall short of their stratum's count by this share.
constexpr double kRounding = 1e-3;

// Returns the counted bytes of which a sample is a part, or 0 if there are none, and their index.
std::pair<std::uint64_t, std::uint32_t> stratum_of(const AllocationSampling& sampling,
                                                   Measure measure, const Sample& sample) {
  if (measure.series == SeriesId::kLiveBytes) {
    const std::uint64_t bytes = sampling.strata.at(sample.stratum).bytes;
    return {bytes, bytes == 0 ? 0 : sample.stratum};
  }
  if ((sample.labels & kInMajorHeap) != 0) return {};
  return {measure.with == kPromoted ? sampling.promoted_bytes : sampling.minor_bytes, 0};
}

}  // namespace

SampleNamer group_namer(const Profile& profile, const Grouping& grouping, Measure measure) {
  return [&profile, &grouping, measure](const Track&, const Sample& sample) {
    const GroupId group = grouping.attributions[site_of(profile, measure, sample.stack)].innermost;
    return group == kNone<GroupId> ? "" : grouping.names[group];
  };
}

Margins::Margins(const Profile& profile, Measure measure, const SampleNamer& row_of)
    : typical_bytes_(static_cast<double>(measure.with == 0 ? profile.sampling.sample_bytes
                                                           : profile.sampling.old_sample_bytes)),
      major_slice_bytes_(static_cast<double>(profile.sampling.major_slice_bytes)) {
  Parts all;
  for (const Track& track : profile.tracks) {
    for_each_sample(profile, track, measure, [&](const Sample& sample) {
      total_ += sample.weight;
      // The bytes of a root's own row are counted, and no estimate of any code's.
      if ((sample.labels & (kCounted | kInMajorHeap)) == kCounted) return;
      Parts& row = rows_[row_of(track, sample)];
      if ((sample.labels & kCounted) != 0) return;
      const StratumKey key = stratum_of(profile.sampling, measure, sample);
      const auto weight = static_cast<double>(sample.weight);
      for (Part* part : {&row[key], &all[key]}) {
        part->sum += weight;
        part->squares += weight * weight;
        if ((sample.labels & kInMajorHeap) != 0) part->major += weight;
        if (measure.series == SeriesId::kLiveBytes && key.first != 0)
          part->unclaimed += weight / static_cast<double>(key.first) *
                             static_cast<double>(profile.sampling.strata[key.second].unclaimed);
      }
    });
  }
  if (const double variance = free_squares(all); variance != 0)
    of_total_ = static_cast<std::uint64_t>(score_margin(variance, typical_bytes_, kDeviations));
}

// A row that has a share p of a stratum whose size is known varies only by 1 - p of its squares.
double Margins::free_squares(const Parts& parts) {
  double squares = 0;
  for (const auto& [key, part] : parts) {
    const auto bytes = static_cast<double>(key.first);
    squares +=
        bytes == 0 ? part.squares : part.squares * std::max(1 - kRounding - part.sum / bytes, 0.0);
  }
  return squares;
}

// Even a row whose samples are all exact may have had smaller blocks that no sample fell on.
std::uint64_t Margins::of(const ReportRow& row) const {
  const auto parts = rows_.find(row.name);
  if (parts == rows_.end()) return 0;
  Part all;
  for (const auto& [key, part] : parts->second) {
    all = {all.sum + part.sum, all.squares + part.squares, all.major + part.major,
           all.unclaimed + part.unclaimed};
  }
  // Marshal has many samples, but it gets what the large blocks leave, and so is no more certain.
  const double variance = std::max(row.self.variance, all.major * major_slice_bytes_) *
                          (free_squares(parts->second) / std::max(all.squares, 1.0));
  // A row's own samples weigh more than is typical if its phase of the program had few. A profile
  // of an earlier release has no typical weight, and keeps its margins.
  const double weight =
      typical_bytes_ == 0 ? 0 : std::max(typical_bytes_, all.squares / std::max(all.sum, 1.0));
  const auto margin =
      static_cast<std::uint64_t>(score_margin(variance, weight, kDeviations) + all.unclaimed);
  return of_total_ != 0 ? margin : std::min(margin, std::max(row.self.sum, total_ - row.self.sum));
}

}  // namespace ocs

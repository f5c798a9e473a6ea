#include "daemon/estimator/root_shares.h"

#include <algorithm>
#include <numeric>

#include "symbolizer/model/score_interval.h"

namespace ocs {
namespace {

// Samples stand for bytes that are within this many standard deviations of their own estimate.
constexpr double kPlausibleDeviations = 3;
// A root with no sample takes its bytes away from the code that allocated them. Roots are pooled
// once that is expected for this many samples' worth, which is well within any row's interval.
constexpr double kMostMissedSamples = 1.5;

double sum_of(std::span<const Claim> claims, double Claim::*member) {
  return std::accumulate(claims.begin(), claims.end(), 0.0,
                         [&](double sum, const Claim& claim) { return sum + claim.*member; });
}

// Shares `bytes` among `claims` in proportion to `member`, and returns how many they have taken. If
// there are too many bytes to be all theirs, they keep just what `member` says.
double share_among(std::span<const Claim> claims, double Claim::*member, double bytes,
                   double typical_weight, std::vector<Claim>& shared) {
  const double estimate = sum_of(claims, member);
  if (estimate == 0) return 0;
  const double weight = sum_of(claims, &Claim::weight);
  double variance = 0;
  for (const Claim& claim : claims) variance += claim.weight * claim.weight;
  const double margin =
      score_margin(variance, std::max(typical_weight, variance / weight), kPlausibleDeviations);
  if (bytes > std::max(weight + margin, estimate)) bytes = estimate;
  for (const Claim& claim : claims)
    shared.push_back({claim.sample, claim.weight, bytes * claim.*member / estimate});
  return bytes;
}

// Old bytes may have been replaced by new ones, so the samples that were seen come first.
RootShares share_stratum(std::span<const RootEvidence> roots, std::span<const std::size_t> members,
                         double typical_weight) {
  RootEvidence all;
  for (const std::size_t member : members) {
    const RootEvidence& root = roots[member];
    all.bytes += root.bytes;
    all.older_bytes += root.older_bytes;
    for (const auto list : {&RootEvidence::seen, &RootEvidence::lost, &RootEvidence::replaced})
      std::ranges::copy(root.*list, std::back_inserter(all.*list));
  }
  RootShares shares;
  const double old_bytes = all.older_bytes + sum_of(all.lost, &Claim::bytes);
  const double new_bytes =
      std::clamp(sum_of(all.seen, &Claim::weight), all.bytes - old_bytes, all.bytes);
  double rest =
      all.bytes - share_among(all.seen, &Claim::weight, new_bytes, typical_weight, shares.claims);
  const double older = all.older_bytes == 0 ? 0 : all.older_bytes * std::min(rest / old_bytes, 1.0);
  const bool is_unseen = all.seen.empty() && all.lost.empty();
  rest -= share_among(is_unseen ? all.replaced : all.lost, &Claim::bytes, rest - older,
                      typical_weight, shares.claims);
  shares.unclaimed_new = std::max(rest - older, 0.0);
  for (const std::size_t member : members) {
    const RootEvidence& root = roots[member];
    shares.unclaimed.emplace_back(member,
                                  (older == 0 ? 0 : older * root.older_bytes / all.older_bytes) +
                                      (rest - older) * root.bytes / all.bytes);
  }
  return shares;
}

}  // namespace

std::vector<RootShares> share_roots(std::span<const RootEvidence> roots, double typical_weight) {
  std::vector<std::size_t> order(roots.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](std::size_t root) { return roots[root].bytes; });
  std::vector<RootShares> shares;
  std::vector<std::size_t> pooled;
  double missed_samples = 0;
  for (const std::size_t root : order) {
    if (roots[root].bytes <= 0) break;
    const double samples = roots[root].bytes / std::max(typical_weight, 1.0);
    missed_samples += samples * std::exp(-samples);
    if (missed_samples > kMostMissedSamples) {
      pooled.push_back(root);
    } else {
      shares.push_back(share_stratum(roots, {&root, 1}, typical_weight));
    }
  }
  if (!pooled.empty()) shares.push_back(share_stratum(roots, pooled, typical_weight));
  return shares;
}

}  // namespace ocs

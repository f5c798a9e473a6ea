#include <random>

#include "daemon/estimator/root_shares.h"
#include "daemon/protocol/batch_messages.h"
#include "symbolizer/analysis/gc_advice.h"
#include "symbolizer/model/score_interval.h"
#include "tests/unit/catch.h"

namespace ocs {
namespace {

constexpr double kClaimWeight = 1e6;

// The bytes that each sample has been given, and those that no sample has.
struct SharedBytes {
  std::map<std::size_t, double> of_sample;
  double unclaimed = 0;

  explicit SharedBytes(const std::vector<RootEvidence>& roots) {
    for (const RootShares& shares : share_roots(roots, kClaimWeight)) {
      for (const Claim& claim : shares.claims) of_sample[claim.sample] += claim.bytes;
      for (const auto& [root, bytes] : shares.unclaimed) unclaimed += bytes;
    }
  }
};

TEST_CASE("a root's bytes are shared among its samples by their weights") {
  SharedBytes shared(
      {{.bytes = 6e6, .seen = {{0, 1e6}, {1, 2e6}}}, {.bytes = 5e5, .seen = {{2, 1e6}}}});
  CHECK(shared.of_sample == std::map<std::size_t, double>{{0, 2e6}, {1, 4e6}, {2, 5e5}});
  CHECK(shared.unclaimed == 0);
}

TEST_CASE("one sample does not take a root that is far too large for it") {
  SharedBytes shared({{.bytes = 100e6, .seen = {{0, 1e6}}}});
  CHECK(std::pair(shared.of_sample[0], shared.unclaimed) == std::pair(1e6, 99e6));
}

TEST_CASE("bytes from before the recording go to no sample") {
  SharedBytes shared({{.bytes = 5e6, .older_bytes = 3e6, .seen = {{0, 1e6}}}});
  CHECK(std::pair(shared.of_sample[0], shared.unclaimed) == std::pair(2e6, 3e6));
}

TEST_CASE("samples that a compaction has moved keep their shares beside new ones") {
  SharedBytes shared({{.bytes = 9e6, .seen = {{0, 1e6}}, .lost = {{1, 1e6, 2e6}, {2, 1e6, 4e6}}}});
  CHECK(shared.of_sample == std::map<std::size_t, double>{{0, 3e6}, {1, 2e6}, {2, 4e6}});
}

TEST_CASE("code that fills many small roots keeps its bytes, and none is lost") {
  // One function fills a large root, and another 200 roots of a tenth of a sample each.
  std::mt19937_64 random(1);
  constexpr int kTrials = 200;
  double in_small_roots = 0;
  for (int trial = 0; trial < kTrials; trial++) {
    std::vector<RootEvidence> roots(201, {.bytes = kClaimWeight / 10});
    roots[0].bytes = 20 * kClaimWeight;
    for (std::size_t i = 0; i < roots.size(); i++) {
      const auto samples =
          std::poisson_distribution<std::size_t>(roots[i].bytes / kClaimWeight)(random);
      roots[i].seen.assign(samples, {std::min<std::size_t>(i, 1), kClaimWeight});
    }
    SharedBytes shared(roots);
    REQUIRE(shared.of_sample[0] + shared.of_sample[1] + shared.unclaimed ==
            Approx(40 * kClaimWeight));
    in_small_roots += shared.of_sample[1] / kTrials;
  }
  CHECK(in_small_roots == Approx(20 * kClaimWeight).epsilon(0.1));
}

TEST_CASE("a margin holds the truth 19 times in 20, also for very few samples") {
  const double mean = GENERATE(0.5, 2.0, 5.0, 20.0, 200.0);
  std::mt19937_64 random(1);
  int held = 0;
  for (int trial = 0; trial < 10'000; trial++) {
    const double samples = std::poisson_distribution(mean)(random);
    held += std::abs(samples - mean) <= score_margin(samples, 1, 2) ? 1 : 0;
  }
  CHECK(held >= 9500);
}

std::vector<std::string> advice_for(const CollectorState& state, std::uint64_t minor_percent,
                                    std::uint64_t major_percent) {
  Profile profile;
  profile.tracks.emplace_back().runs.emplace_back().collector = state;
  std::vector<std::string> settings;
  for (const GcAdvice::Trial& trial :
       advise_on_gc(profile, {"", {10 * minor_percent, 10 * major_percent}}, 1000)
           .value_or(GcAdvice())
           .trials)
    settings.push_back(trial.settings);
  return settings;
}

TEST_CASE("the advice on the collector is what was measured to help") {
  using Settings = std::vector<std::string>;
  constexpr std::uint64_t kWords = 256 << 10;
  // For ocamldep on 100 files, s=4M lost time, s=32M saved 17% and o=240 5%. A run may end with its
  // heap at any size.
  for (const std::uint64_t heap_bytes : {13'500'000U, 35'900'000U}) {
    CHECK(advice_for({kWords, 120, 4771, 290, 1'729'600'000, heap_bytes}, 18, 27) ==
          Settings{"s=32M,o=120", "s=256k,o=240"});
  }
  // On 10 files, s=32M lost 6% to its page faults, and o=240 saved 7%.
  CHECK(advice_for({kWords, 120, 438, 36, 158'600'000, 18'700'000}, 23, 28) ==
        Settings{"s=256k,o=240"});
  // For coqchk and ocamlopt, s=4M lost time.
  CHECK(advice_for({kWords, 120, 13'071, 39, 648'800'000, 78'000'000}, 7, 16) ==
        Settings{"s=256k,o=240"});
  CHECK(advice_for({kWords, 120, 747, 15, 201'200'000, 132'200'000}, 22, 7).empty());
  CHECK(advice_for({kWords, 120, 191, 18, 68'700'000, 19'500'000}, 5, 5).empty());
}

TEST_CASE("the advice on the collector does not rest on what is unknown") {
  constexpr std::uint64_t kWords = 256 << 10;
  // A short run whose promoted blocks are all alive gains nothing from a larger minor heap.
  CHECK(advice_for({kWords, 120, 40, 3, 70'000'000, 100'000'000}, 45, 5).empty());
  CHECK(advice_for({kWords, 0, 1438, 92, 520'300'000, 13'500'000}, 19, 26) ==
        std::vector<std::string>{"s=32M"});
}

TEST_CASE("a batch keeps its strata on its way to a client") {
  Batch batch;
  batch.unix_offset = 100;
  batch.sampling.strata = {{.from = 1, .until = 2, .bytes = 3, .unclaimed = 4}};
  BatchReader reader;
  send_batch(batch, [&](const Reply& reply) { reader.take(reply); });
  const Stratum stratum = std::move(reader).finish().sampling.strata.at(0);
  CHECK(std::vector{stratum.from, stratum.until, stratum.bytes, stratum.unclaimed} ==
        std::vector<std::uint64_t>{101, 102, 3, 4});
}

}  // namespace
}  // namespace ocs

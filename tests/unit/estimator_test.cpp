#include "daemon/estimator/calibration.h"
#include "daemon/estimator/duty_cycle.h"
#include "tests/unit/catch.h"

namespace ocs {
namespace {

constexpr DutyCycle::Budget kDutyBudget{.traps = 0.006, .slowing = 0.01};
constexpr double kSliceNs = 1e6;

TEST_CASE("watchpoints that slow a program down are on for as long as the budget allows") {
  Random random(1);
  DutyCycle duty(kDutyBudget, random);
  // One tick in twenty finds the simulated program in a string instruction, which watchpoints slow.
  std::bernoulli_distribution slowed(0.05);
  constexpr int kSlices = 200'000;
  double lost_slices = 0;
  double represented_work = 0;
  double work = 0;
  for (int slice = 0; slice < kSlices; slice++) {
    const double scale = duty.next_slice();
    const double lost = scale != 0 && slowed(random) ? 1 : 0;
    const DutyCycle::Slice ended{.wall = kSliceNs, .cpu = kSliceNs, .strings = lost * kSliceNs};
    scale == 0 ? duty.observe_baseline(ended) : duty.observe(ended);
    lost_slices += lost;
    work += 1 - lost;
    represented_work += (1 - lost) * scale;
  }
  CHECK(lost_slices / kSlices == Approx(kDutyBudget.slowing).epsilon(0.15));
  CHECK(represented_work / work == Approx(1).epsilon(0.01));
}

TEST_CASE("the budget holds for traps that come in bursts, and for a program that only copies") {
  const bool only_copies = GENERATE(false, true);
  Random random(1);
  DutyCycle duty(kDutyBudget, random);
  constexpr int kSlices = 200'000;
  double lost_ns = 0;
  for (int i = 0; i < kSlices; i++) {
    DutyCycle::Slice slice{.wall = kSliceNs,
                           .cpu = kSliceNs * std::poisson_distribution(1.0)(random)};
    slice.strings = only_copies ? slice.cpu : 0;
    if (duty.next_slice() == 0) {
      duty.observe_baseline(slice);
      continue;
    }
    slice.traps = !only_copies && random() % 5 == 0 ? kSliceNs / 2 : 0;
    lost_ns += only_copies ? kSliceNs : slice.traps;
    duty.observe(slice);
  }
  CHECK(lost_ns / kSliceNs / kSlices <
        1.1 * (only_copies ? kDutyBudget.slowing : kDutyBudget.traps));
}

TEST_CASE("the breakpoints get only the part of the budget that other costs leave") {
  Random random(1);
  DutyCycle duty(kDutyBudget, random);
  duty.observe({.wall = kSliceNs, .cpu = kSliceNs, .traps = 0.012 * kSliceNs, .budget_part = 0.4});
  CHECK(duty.spent() == Approx(0.4 * kDutyBudget.traps));
}

TEST_CASE("one long and costly slice does not turn the breakpoints off for long") {
  Random random(1);
  DutyCycle duty(kDutyBudget, random);
  duty.observe({.wall = 10 * kSliceNs, .cpu = 10 * kSliceNs, .traps = 6 * kSliceNs});
  CHECK(duty.spent() == Approx(kDutyBudget.traps / 3));
}

TEST_CASE("a slice stands for the work since the one before, however few ticks fall in it") {
  const double budget = GENERATE(0.02, 0.38);
  const double ticks_in_slice = GENERATE(1.0, 0.1);
  CAPTURE(budget, ticks_in_slice);
  Random random(1);
  DutyCycle duty({.traps = budget, .slowing = budget}, random);
  std::poisson_distribution ticks(ticks_in_slice);
  constexpr double kTrapped = 0.6;
  double excess_work = 0;
  double worst = 0;
  for (int slice = 0; slice < 100'000; slice++) {
    const double scale = duty.next_slice();
    if (scale == 0) {
      excess_work -= 1;
      duty.observe_baseline({.wall = kSliceNs, .cpu = kSliceNs});
      continue;
    }
    duty.observe({.wall = kSliceNs,
                  .cpu = ticks(random) * kSliceNs / ticks_in_slice,
                  .traps = kTrapped * kSliceNs});
    excess_work += (scale - 1) * (1 - kTrapped);
    worst = std::max(worst, std::abs(excess_work));
  }
  // At every moment, the estimated work is off by under 1% of the whole run's 100,000 slices.
  CHECK(worst < 1000);
}

TEST_CASE("a slice in which the program does not run says nothing of its traps") {
  Random random(1);
  DutyCycle duty(kDutyBudget, random);
  duty.observe({.wall = kSliceNs, .cpu = kSliceNs, .traps = 0.06 * kSliceNs});
  for (int slice = 0; slice < 20; slice++) duty.observe({.wall = kSliceNs, .cpu = 0});
  CHECK(duty.share() == Approx(0.1));
}

TEST_CASE("the budget is a share of a program's idle time too") {
  Random random(1);
  DutyCycle duty(kDutyBudget, random);
  duty.observe(
      {.wall = kSliceNs, .cpu = kSliceNs / 20, .traps = 0.012 * kSliceNs, .idle = 0.95 * kSliceNs});
  CHECK(duty.share() == Approx(0.5));
}

TEST_CASE("string instructions that are as slow with the watchpoint off count for a third") {
  Random random(1);
  DutyCycle duty(kDutyBudget, random);
  const DutyCycle::Slice slice{.wall = kSliceNs, .cpu = kSliceNs, .strings = kSliceNs / 10};
  for (int i = 0; i < 2000; i++)
    duty.next_slice() == 0 ? duty.observe_baseline(slice) : duty.observe(slice);
  CHECK(duty.share() == Approx(kDutyBudget.slowing / (0.1 / 3)).epsilon(0.05));
}

TEST_CASE("words that are chosen ahead weigh as many as they stand for, however poor the guess") {
  constexpr std::uint64_t kHeap = 1 << 22;
  constexpr std::uint64_t kUsed = kHeap - 50'000;
  constexpr int kChoices = 400'000;
  const std::uint64_t allocated = GENERATE(20'000U, 100'000U, 1'000'000U);
  Random random(1);
  double estimate = 0;
  for (int i = 0; i < kChoices; i++) {
    const ChosenWord word = choose_ahead(kHeap, kUsed, 100'000, random);
    if ((word.from_top + kHeap - kUsed) % kHeap < allocated) estimate += 1 / word.probability;
  }
  CHECK(estimate / kChoices == Approx(allocated).epsilon(0.03));
}

// Simulates a program whose two functions allocate in turn, and the watchpoints on its minor heap.
class Simulation {
 public:
  Simulation(std::uint64_t heap_words, std::uint64_t words_in_cycle)
      : words_in_cycle_(words_in_cycle) {
    state_.young_start = 0x1000'0000;
    state_.young_pointer = state_.young_end = state_.young_start + 8 * heap_words;
    counter_.emplace(state_, 0);
  }

  // Simulates one millisecond, in which `function` allocates `words` words.
  void run_slice(std::size_t function, std::uint64_t words, double scale) {
    estimator_.set_scale(scale);
    std::vector<ocs_watch> watches;
    if (scale != 0) watches.push_back(estimator_.choose(counter_->state(), kMillisecond, random_));
    allocated.at(function) += 8 * static_cast<double>(words);
    while (words > 0) {
      const std::uint64_t used = (state_.young_end - state_.young_pointer) / 8;
      const std::uint64_t taken = std::min(words, words_in_cycle_ - used);
      words -= taken;
      state_.young_pointer -= 8 * taken;
      for (const ocs_watch& watch : watches) {
        if (watch.address - state_.young_pointer < 8 * taken)
          estimated_.at(function) += static_cast<double>(watch.bytes);
      }
      if (used + taken == words_in_cycle_) collect();
    }
    const HeapState before = counter_->state();
    time_ += kMillisecond;
    counter_->update(state_, time_, time_, false, totals);
    estimator_.observe(before, counter_->state(), kMillisecond);
  }

  [[nodiscard]] double estimate(std::size_t function) const {
    return estimated_.at(function) * estimator_.correction();
  }

  std::array<double, 2> allocated{};
  HeapReading totals;

 private:
  void collect() {
    state_.cycle = state_.minor_before_cycle += words_in_cycle_;
    state_.minor_collections++;
    state_.young_pointer = state_.young_end;
  }

  std::uint64_t words_in_cycle_;
  HeapState state_;
  Time time_ = 0;
  Random random_{1};
  std::optional<HeapCounter> counter_;
  MinorEstimator estimator_;
  std::array<double, 2> estimated_{};
};

TEST_CASE("each function's bytes are estimated without bias") {
  // The minor heaps tested are OCaml's default, Rocq's, and a large one that is collected early.
  using Heap = std::pair<std::uint64_t, std::uint64_t>;
  const auto [heap_words, words_in_cycle] =
      GENERATE(Heap{1 << 18, 1 << 18}, Heap{1 << 25, 1 << 25}, Heap{1 << 25, 1 << 19});
  const std::uint64_t burst = GENERATE(1U, 8U);
  const int one_slice_in = GENERATE(1, 3);
  CAPTURE(heap_words, words_in_cycle, burst, one_slice_in);
  Simulation simulation(heap_words, words_in_cycle);
  for (int slice = 0; slice < 120'000; slice++) {
    const bool second = slice % 10 >= 8;
    simulation.run_slice(second ? 1 : 0, second ? 100'003 * burst : 100'003,
                         slice % one_slice_in == 0 ? one_slice_in : 0);
  }
  CHECK(static_cast<double>(simulation.totals.minor) ==
        simulation.allocated[0] + simulation.allocated[1]);
  for (const std::size_t function : {0U, 1U})
    CHECK(simulation.estimate(function) == Approx(simulation.allocated.at(function)).epsilon(0.08));
}

TEST_CASE("large blocks that were seen stand for those that were not") {
  MajorEstimator estimator;
  estimator.note_on(10, {0, 0});
  estimator.note_off(20);
  estimator.note_on(50, {4000, 1000});
  estimator.note_off(60);
  estimator.note_on(90, {6000, 1000});
  estimator.note_on(99, {6500, 1500});
  REQUIRE(estimator.corrections().size() == 1);
  const Correction correction = estimator.corrections()[0];
  CHECK(std::tuple(correction.start, correction.end, correction.factor) == std::tuple(10, 20, 6));
}

TEST_CASE("what was unmarshalled is not charged to large blocks") {
  // Traps take half of the slice, so 1,000 bytes in 500 ns of work make 19,000 in all 9,500 ns.
  MajorEstimator estimator;
  estimator.note_on(1, {});
  estimator.note_off(1000);
  estimator.note_on(10'000, {.counted = 1e6, .seen = 1000, .trap_ns = 500, .unmarshalling = 3});
  CHECK(estimator.corrections().at(0).factor == Approx(19));
}

TEST_CASE("words that are being promoted are not charged to large blocks") {
  // A program allocates 1,000 bytes of large blocks in each span, of which the breakpoint sees 250.
  // Readings 3 to 5 fall in a minor collection, when nothing is allocated but much is promoted.
  const std::array<double, 9> allocated = {0, 1000, 2000, 3000, 3000, 3000, 3000, 4000, 5000};
  const std::array<double, 9> promoted = {0, 0, 0, 40'000, 90'000, 150'000, 0, 0, 0};
  const bool is_on_at_the_end_of_the_collection = GENERATE(false, true);
  MajorEstimator estimator;
  for (Time i = 0; i < allocated.size(); i++) {
    estimator.note_on(10 * i + 1, {allocated.at(i) + promoted.at(i), allocated.at(i) / 4});
    if (i != 5 || !is_on_at_the_end_of_the_collection) estimator.note_off(10 * i + 2);
  }
  std::vector<double> factors;
  for (const Correction& correction : estimator.corrections()) factors.push_back(correction.factor);
  CHECK(factors == std::vector<double>(5, 4));
}

TEST_CASE("an estimate is scaled to the count only within its noise") {
  constexpr std::uint64_t kSampleBytes = 1 << 20;
  const std::uint64_t counted = GENERATE(1030U, 1500U) * kSampleBytes;
  Batch batch;
  auto& [process, threads] =
      batch.processes.emplace_back(SampledProcess{std::make_shared<RecordedProcess>()});
  std::vector<RawSample>& samples = threads[1].series[SeriesId::kAllocation];
  for (Time time = 1; time <= 1000; time++)
    samples.push_back({time * kSecond, kSampleBytes, RawStackId{0}});
  HeapObservations observations;
  observations.readings[process] = {{.time = 1000 * kSecond, .minor = counted}};
  const AllocationTotals totals = calibrate_allocations(batch, observations);
  const bool is_noise = counted < 1100 * kSampleBytes;
  CHECK(totals.minor.estimated == 1000 * kSampleBytes);
  CHECK(samples[0].weight == (is_noise ? counted / 1000 : kSampleBytes));
  CHECK(batch.diagnostics.empty() == is_noise);
}

TEST_CASE("readings that are microseconds apart make no spike in a rate") {
  const auto process = std::make_shared<RecordedProcess>();
  HeapObservations observations;
  // The simulated program allocates a byte a nanosecond, and a reading can be a millisecond stale.
  observations.readings[process] = {{kSecond, kMillisecond},
                                    {kSecond + 20 * kMillisecond, 20 * kMillisecond},
                                    {kSecond + 40 * kMillisecond, 39 * kMillisecond},
                                    {kSecond + 40 * kMillisecond + 5000, 40 * kMillisecond}};
  Batch batch;
  std::ignore = calibrate_allocations(batch, observations);
  const auto& changes = std::ranges::find(process->counters, "Allocation", &Counter::name)->changes;
  std::int64_t total = 0;
  for (std::size_t i = 1; i < changes.size(); i++) {
    CHECK(changes[i].amount == Approx(changes[i].time - changes[i - 1].time).epsilon(0.1));
    total += changes[i].amount;
  }
  CHECK(total == 40 * kMillisecond);
}

}  // namespace
}  // namespace ocs

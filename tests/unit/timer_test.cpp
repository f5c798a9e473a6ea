#include <queue>

#include "daemon/estimator/cpu_time.h"
#include "daemon/estimator/timer_periods.h"
#include "tests/unit/catch.h"

namespace ocs {
namespace {

constexpr Time kMicrosecond = 1000;
constexpr Time kTimerSlack = 50 * kMicrosecond;

// Simulates one CPU's timer ticks. The groups of timers all start at time 0, and take turns after
// the warm-up.
class SimulatedTicks {
 public:
  SimulatedTicks(const std::vector<std::vector<Time>>& groups, std::uint32_t frequency,
                 std::mt19937_64& random)
      : frequency_(frequency), random_(random), turn_end_(start()) {
    for (const std::vector<Time>& periods : groups) {
      Group& group = groups_.emplace_back(Group{.paused_at = start()});
      for (const Time period : periods)
        group.timers.push({(start() / period + 1) * period, period});
    }
  }

  [[nodiscard]] Time start() const { return timer_warm_up(frequency_); }

  Time next() {
    while (active().timers.top().first + active().paused_for > turn_end_) {
      active().paused_at = turn_end_;
      turn_++;
      active().paused_for += turn_end_ - active().paused_at;
      turn_end_ += draw_timer_turn(frequency_, random_);
    }
    return active().timers.top().first + active().paused_for;
  }

  // Advances the simulated timers to `time`, and returns how many ticks came before it.
  std::uint64_t pass_until(Time time) {
    std::uint64_t count = 0;
    for (; next() < time; count++) {
      const auto [due, period] = active().timers.top();
      active().timers.pop();
      active().timers.push({due + period, period});
    }
    return count;
  }

 private:
  using DueAndPeriod = std::pair<Time, Time>;
  struct Group {
    std::priority_queue<DueAndPeriod, std::vector<DueAndPeriod>, std::greater<>> timers{};
    Time paused_at = 0;
    Time paused_for = 0;
  };

  Group& active() { return groups_[turn_ % groups_.size()]; }

  std::uint32_t frequency_;
  std::mt19937_64& random_;
  std::vector<Group> groups_;
  std::size_t turn_ = 0;
  Time turn_end_;
};

SimulatedTicks our_ticks(std::uint32_t frequency, std::mt19937_64& random) {
  return {{draw_timer_periods(frequency, random), draw_timer_periods(frequency, random)},
          frequency,
          random};
}

struct PollingLoop {
  Time sleep;
  Time work;
  bool is_absolute = false;
};

struct Seen {
  double ticks = 0;
  double expected = 0;
};

// Simulates a polling loop with only a microsecond of jitter, the worst case for locking to a
// timer. A tick within a sleep's timer slack ends that sleep, as in the kernel's hrtimer_interrupt.
void run_loop(PollingLoop loop, SimulatedTicks ticks, std::uint32_t frequency, Time duration,
              std::mt19937_64& random, Seen& seen) {
  Time deadline = ticks.start();
  for (Time time = ticks.start(); time < duration;) {
    deadline = loop.is_absolute ? deadline + loop.sleep + loop.work : time + loop.sleep;
    if (deadline > time) {
      ticks.pass_until(deadline);
      time = std::min(ticks.next(), deadline + kTimerSlack);
    }
    time += 2 * kMicrosecond + random() % (2 * kMicrosecond);
    ticks.pass_until(time);
    seen.ticks += static_cast<double>(ticks.pass_until(time += loop.work));
    seen.expected += static_cast<double>(loop.work * frequency) / kSecond;
  }
}

TEST_CASE("the simulated loop locks to one periodic timer, as a real one does") {
  std::mt19937_64 random(1);
  Seen seen;
  run_loop({930 * kMicrosecond, 40 * kMicrosecond}, {{{kSecond / 999}}, 999, random}, 999,
           10 * kSecond, random, seen);
  CHECK(seen.ticks < seen.expected / 10);
}

TEST_CASE("no polling loop locks to the timers", "[long]") {
  const std::uint32_t frequency = GENERATE(999U, 99U);
  const bool is_absolute = GENERATE(false, true);
  const auto [sleep, work] = GENERATE(table<Time, Time>(
      {{25, 25}, {400, 60}, {930, 40}, {901, 100}, {2000, 40}, {9101, 1000}, {19000, 1000}}));
  CAPTURE(frequency, is_absolute, sleep, work);
  std::mt19937_64 random(1);
  Seen seen;
  for (int recording = 0; recording < 20; recording++) {
    run_loop({sleep * kMicrosecond, work * kMicrosecond, is_absolute}, our_ticks(frequency, random),
             frequency, (sleep + work) * 10'000 * kMicrosecond, random, seen);
  }
  CHECK(seen.ticks == Approx(seen.expected).margin(4 * std::sqrt(seen.expected)));
}

TEST_CASE("a busy program has its ticks from the start, to within a few") {
  const std::uint32_t frequency = GENERATE(25U, 99U, 999U, 20000U);
  const std::uint64_t intervals = GENERATE(3U, 30U, 1000U);
  CAPTURE(frequency, intervals);
  std::mt19937_64 random(1);
  constexpr int kRecordings = 100;
  double sum = 0;
  for (int recording = 0; recording < kRecordings; recording++) {
    SimulatedTicks ticks = our_ticks(frequency, random);
    const auto count =
        static_cast<double>(ticks.pass_until(ticks.start() + intervals * kSecond / frequency));
    CHECK(count == Approx(intervals).margin(8));
    sum += count;
  }
  CHECK(sum / kRecordings == Approx(intervals).margin(1));
}

TEST_CASE("CPU times disagree only beyond the noise") {
  std::mt19937_64 random(1);
  for (const double ticks : {0.5, 10.0, 1000.0, 1e6}) {
    std::poisson_distribution<Time> sampled(ticks);
    int alarms = 0;
    for (int i = 0; i < 10'000; i++) {
      const CpuTimes times{sampled(random) * kMillisecond, static_cast<Time>(ticks * kMillisecond)};
      alarms += times.disagree(kMillisecond) ? 1 : 0;
    }
    CHECK(alarms == 0);
  }
  CHECK(CpuTimes{12 * kMillisecond, 120 * kMillisecond}.disagree(kMillisecond));
  CHECK(CpuTimes{9 * kSecond, 10 * kSecond}.disagree(kMillisecond));
  CHECK(CpuTimes{11 * kSecond, 10 * kSecond}.disagree(kMillisecond));
}

}  // namespace
}  // namespace ocs

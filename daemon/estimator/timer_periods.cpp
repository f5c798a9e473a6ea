#include "daemon/estimator/timer_periods.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ocs {
namespace {

constexpr std::uint32_t kMostTimers = 16;
constexpr Time kLongestWarmUp = 250 * kMillisecond;

// A low sampling frequency uses fewer timers, to keep their warm-up short. The periods are still so
// long that a polling loop's own jitter keeps it from locking to a timer.
std::uint32_t timer_count(std::uint32_t frequency) {
  return std::clamp(frequency / 6, 2U, kMostTimers);
}

}  // namespace

std::vector<Time> draw_timer_periods(std::uint32_t frequency, std::mt19937_64& random) {
  // The timers' rates are a stratified sample of a range whose top is twice its bottom.
  const std::uint32_t count = timer_count(frequency);
  std::vector<double> rates;
  rates.reserve(count);
  for (std::uint32_t i = 0; i < count; i++)
    rates.push_back(count + i + std::uniform_real_distribution()(random));
  const double scale = std::accumulate(rates.begin(), rates.end(), 0.0) / frequency * kSecond;
  std::vector<Time> periods;
  periods.reserve(count);
  for (const double rate : rates) periods.push_back(static_cast<Time>(std::llround(scale / rate)));
  return periods;
}

// A timer group's turn lasts about six timer periods. A switch costs two interrupts on each CPU.
Time draw_timer_turn(std::uint32_t frequency, std::mt19937_64& random) {
  const Time longest = std::max(100 * kSecond / frequency, 100 * kMillisecond);
  return std::uniform_int_distribution(longest * 8 / 10, longest)(random);
}

// After the warm-up, the fastest timer of a group is one whole period ahead of the slowest.
Time timer_warm_up(std::uint32_t frequency) {
  return std::min(3 * kSecond * timer_count(frequency) / frequency / 2, kLongestWarmUp);
}

}  // namespace ocs

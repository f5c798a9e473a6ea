#include "daemon/estimator/probability.h"

#include <algorithm>
#include <numbers>
#include <numeric>
#include <utility>

namespace ocs {
namespace {

// A distribution of distances with density scale / (distance + scale)², cut off at `limit`. The
// heavy tail bounds a sample's weight when allocation comes in a burst.
struct LongTail {
  double scale;
  double limit;

  [[nodiscard]] double mass() const { return limit / (limit + scale); }
  [[nodiscard]] double draw(double uniform) const {
    return scale * uniform * mass() / (1 - uniform * mass());
  }
  [[nodiscard]] double density(double distance) const {
    return scale / (distance + scale) / (distance + scale) / mass();
  }
};

// The watched word is drawn from a mixture: just ahead of young_ptr, further ahead, near the heap's
// top (where a forced collection resets young_ptr), or anywhere. Any positive mixture weights are
// unbiased. The ones here lower the variance, as most hits are where the allocation rate predicts.
constexpr double kNear = 0.55;
constexpr double kAhead = 0.3;
constexpr double kTop = 0.1;
constexpr double kAnywhere = 1 - kNear - kAhead - kTop;

}  // namespace

ChosenWord EvenChooser::choose(std::uint64_t heap_words, double cycle_words, Random& random) {
  // The range of candidate words changes only by factors of two, as a fixed stride covers a range
  // uniformly only while the range stays the same.
  std::uint64_t reach = heap_words;
  while (reach > 256 && static_cast<double>(reach) > 4 * cycle_words) reach /= 2;
  const double elsewhere = reach == heap_words ? 0 : 2 * kAnywhere;
  const auto chosen = [&](std::uint64_t word) {
    return ChosenWord{word, (word < reach ? (1 - elsewhere) / static_cast<double>(reach) : 0) +
                                elsewhere / static_cast<double>(heap_words)};
  };
  if (std::uniform_real_distribution()(random) < elsewhere) return chosen(random() % heap_words);
  if (std::exchange(reach_, reach) != reach) last_ = random() % reach;
  auto stride = static_cast<std::uint64_t>(static_cast<double>(reach) / std::numbers::phi);
  constexpr std::uint64_t kSmallPrimes = 2ULL * 3 * 5 * 7 * 11 * 13 * 17 * 19 * 23;
  while (std::gcd(stride, kSmallPrimes) != 1) stride++;
  return chosen(last_ = (last_ + stride) % reach);
}

ChosenWord choose_ahead(std::uint64_t heap_words, std::uint64_t used, double expected,
                        Random& random) {
  const auto size = static_cast<double>(heap_words);
  const auto uniform = [&] { return std::uniform_real_distribution()(random); };
  const auto word_at = [&](std::uint64_t origin, double distance) {
    return (origin + static_cast<std::uint64_t>(distance)) % heap_words;
  };
  const double near = 1.5 * expected;

  const LongTail tail{expected, size};
  const double way = uniform();
  const std::uint64_t word = way < kNear                   ? word_at(used, uniform() * near)
                             : way < kNear + kAhead        ? word_at(used, tail.draw(uniform()))
                             : way < kNear + kAhead + kTop ? word_at(0, tail.draw(uniform()))
                                                           : word_at(0, uniform() * size);
  const double ahead =
      static_cast<double>((word + heap_words - used % heap_words) % heap_words) + 0.5;
  return {word, (ahead < near ? kNear / near : 0) + kAhead * tail.density(ahead) +
                    kTop * tail.density(static_cast<double>(word) + 0.5) + kAnywhere / size};
}

}  // namespace ocs

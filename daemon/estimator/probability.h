// Chooses which word of a minor heap to watch. The choice precedes the allocations that it samples,
// and a hit is weighted by its inverse probability, so a poor prediction adds variance but no bias.
#pragma once

#include <cstdint>
#include <random>

namespace ocs {

using Random = std::mt19937_64;

struct ChosenWord {
  std::uint64_t from_top;
  double probability;
};

// Chooses a word to watch in a minor heap that fills from the top and has `used` words in use. The
// `expected` words that will be allocated before the next choice are the most likely.
[[nodiscard]] ChosenWord choose_ahead(std::uint64_t heap_words, std::uint64_t used, double expected,
                                      Random& random);

// Chooses a word to watch, most likely among the `cycle_words` that a minor cycle allocates. A loop
// can put the same block at a word in every cycle, so only a new word gives an independent sample.
// Choices advance by a fixed stride from a random start, which is more even than independent draws.
class EvenChooser {
 public:
  [[nodiscard]] ChosenWord choose(std::uint64_t heap_words, double cycle_words, Random& random);

 private:
  std::uint64_t reach_ = 0;
  std::uint64_t last_ = 0;
};

}  // namespace ocs

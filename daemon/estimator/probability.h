// Chooses which word to watch. Each choice is made before the allocations that it will sample, and
// a hit is weighted by the inverse of its probability. So a poor guess adds noise, but no bias.
#pragma once

#include <cstdint>
#include <random>

namespace ocs {

using Random = std::mt19937_64;

struct ChosenWord {
  std::uint64_t from_top;
  double probability;
};

// Chooses a word of a heap that fills from the top, and is `used` words full. It is most likely
// among the `expected` that will be allocated before the next choice.
[[nodiscard]] ChosenWord choose_ahead(std::uint64_t heap_words, std::uint64_t used, double expected,
                                      Random& random);

// Chooses a word that a pass of `cycle_words` will most likely reach. A loop can put the same block
// at a word in every pass, and then only a new choice tells anything new. So choices advance by a
// fixed stride from a random start, which spreads them more evenly than independent draws would.
class EvenChooser {
 public:
  [[nodiscard]] ChosenWord choose(std::uint64_t heap_words, double cycle_words, Random& random);

 private:
  std::uint64_t reach_ = 0;
  std::uint64_t last_ = 0;
};

}  // namespace ocs

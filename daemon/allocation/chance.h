// Where and when to watch. Each choice is made before the allocations that it will sample, and a
// hit is weighted by the inverse of its chance: so a poor guess at the program's pace adds noise,
// but no bias.
#pragma once

#include <cstdint>
#include <random>

namespace ocs {

using Random = std::mt19937_64;

struct ChosenWord {
  std::uint64_t from_top;
  double chance;
};

// A word of a heap that fills from the top, and is `used` words full. It is most likely among the
// `expected` that will be allocated before the next choice, which are a small part of the heap.
[[nodiscard]] ChosenWord choose_ahead(std::uint64_t heap_words, std::uint64_t used, double expected,
                                      Random& random);

// A word of the heap, and most likely one that a pass of `pass_words` will reach. A loop can put
// the same block at a word in every pass, and then only a new choice tells anything new. So choices
// go round by a fixed stride from a random start, which spreads them more evenly than chance, both
// over the heap and over any short period.
class EvenChooser {
 public:
  [[nodiscard]] ChosenWord choose(std::uint64_t heap_words, double pass_words, Random& random);

 private:
  std::uint64_t reach_ = 0;
  std::uint64_t last_ = 0;
};

// Keeps breakpoints that would cost too much on for only a share of the time.
class Duty {
 public:
  // What the program loses in traps, and in the instructions that watchpoints slow down.
  struct Cost {
    double traps = 0;
    double slowing = 0;
  };

  // The budget is in shares of the program's time.
  Duty(Cost budget, Random& random)
      : budget_(budget), credit_(std::uniform_real_distribution()(random)) {}

  // After a turn that was on, for `cpu_ns` of the program's time.
  void observe(Cost ns, double cpu_ns);
  // Of the time, for the breakpoints to be on.
  [[nodiscard]] double share() const;
  // For the next turn: 0 for off, else how many hits each one stands for.
  [[nodiscard]] double next_turn();

 private:
  // In shares of a turn that is on.
  [[nodiscard]] Cost load() const;

  Cost budget_;
  double credit_;
  double trap_ns_ = 0;  // Of recent turns.
  double cpu_ns_ = 0;
  double slowing_ = 0;
  double slowing_basis_ns_ = 10e6;  // How much time that figure rests on.
};

}  // namespace ocs

// Chooses the periods of one CPU's sampling timers, so that its ticks are unbiased.
//
// A tick's interrupt also ends any sleep that is within its timer slack. With one periodic timer, a
// polling loop therefore locks to the ticks, and does its work between them. A perf event cannot
// change its own period, so a CPU gets a group of slow timers with random periods instead. Their
// superposition is close to a Poisson process, while the count of ticks in a span of any length is
// still right to within a few.
//
// A very regular loop can still lock to one timer of a group after some of its periods. So a CPU
// has two groups, which take turns of random length. A group resumes at a new phase to any loop.
#pragma once

#include <random>
#include <vector>

#include "symbolizer/base/time.h"

namespace ocs {

// Returns the periods of one group of timers, whose rates add up to `frequency`.
[[nodiscard]] std::vector<Time> draw_timer_periods(std::uint32_t frequency,
                                                   std::mt19937_64& random);
// Returns for how long a group of timers runs before the CPU's other group takes over.
[[nodiscard]] Time draw_timer_turn(std::uint32_t frequency, std::mt19937_64& random);

// Returns how long timers that start together must run before their phases are spread evenly.
[[nodiscard]] Time timer_warm_up(std::uint32_t frequency);

}  // namespace ocs

#include "daemon/allocation/chance.h"

#include "tests/unit/catch.h"

namespace ocs {
namespace {

constexpr Duty::Cost kDutyBudget{.traps = 0.006, .slowing = 0.01};
constexpr double kTurnNs = 1e6;

TEST_CASE("watchpoints that slow a program down are on for as long as the budget allows") {
  Random random(1);
  Duty duty(kDutyBudget, random);
  // One tick in twenty finds the program in a string instruction.
  std::bernoulli_distribution slowed(0.05);
  constexpr int kTurns = 200'000;
  double lost_turns = 0;
  double represented_work = 0;
  double work = 0;
  for (int turn = 0; turn < kTurns; turn++) {
    const double scale = duty.next_turn();
    const double lost = scale != 0 && slowed(random) ? 1 : 0;
    if (scale != 0) duty.observe({.slowing = lost * kTurnNs}, kTurnNs);
    lost_turns += lost;
    work += 1 - lost;
    represented_work += (1 - lost) * scale;
  }
  CHECK(lost_turns / kTurns == Approx(kDutyBudget.slowing).epsilon(0.15));
  CHECK(represented_work / work == Approx(1).epsilon(0.01));
}

TEST_CASE("a turn in which the program does not run says nothing of its traps") {
  Random random(1);
  Duty duty(kDutyBudget, random);
  duty.observe({.traps = 0.06 * kTurnNs}, kTurnNs);
  for (int turn = 0; turn < 20; turn++) duty.observe({}, 0);
  CHECK(duty.share() == Approx(0.1));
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
    if ((word.from_top + kHeap - kUsed) % kHeap < allocated) estimate += 1 / word.chance;
  }
  CHECK(estimate / kChoices == Approx(allocated).epsilon(0.03));
}

}  // namespace
}  // namespace ocs

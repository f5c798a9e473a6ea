// The two Hosts of the tests: one saves all that a live Host answers, and one replays that.
#pragma once

#include <memory>

#include "daemon/host/host.h"
#include "tests/capture/tape.h"

namespace ocs::capture {

// Passes every call on to `live`, and adds each answer to the tape.
[[nodiscard]] std::unique_ptr<Host> make_capturing_host(std::unique_ptr<Host> live,
                                                        std::shared_ptr<Tape> tape);

// The date of a replay is that of its capture, or else such that the capture ends now. A history
// needs the second, as it would expire old samples.
enum class ReplayDate { kAsCaptured, kEndingNow };

// Answers every call from the tape, with no privilege and without waiting. Once the tape has ended,
// the host is that of a machine on which nothing more happens.
[[nodiscard]] std::unique_ptr<Host> make_replaying_host(std::shared_ptr<Tape> tape,
                                                        ReplayDate date);

}  // namespace ocs::capture

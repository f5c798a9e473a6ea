// The two Hosts of the tests: one saves all that a live Host answers, and one replays that.
#pragma once

#include <memory>

#include "daemon/host/host.h"
#include "tests/capture/tape.h"

namespace ocs::capture {

// Passes every call on to `live`, and adds each answer to the tape.
[[nodiscard]] std::unique_ptr<Host> make_capturing_host(std::unique_ptr<Host> live,
                                                        std::shared_ptr<Tape> tape);

// Answers every call from the tape, with no privilege and without waiting. Once the tape has ended,
// the host is that of a machine on which nothing more happens. With `ended_ago`, the capture seems
// to have ended that long before now, and not on its own date, as a history would expire old
// samples.
[[nodiscard]] std::unique_ptr<Host> make_replaying_host(
    std::shared_ptr<Tape> tape, std::optional<Time> ended_ago = std::nullopt);

}  // namespace ocs::capture

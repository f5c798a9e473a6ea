// Declares the tests' two implementations of Host: one saves a live Host's answers on a tape, and
// one replays the tape.
#pragma once

#include <memory>

#include "daemon/host/host.h"
#include "tests/capture/tape.h"

namespace ocs::capture {

// Returns a Host that forwards every call to `live`, and adds each answer to `tape`.
[[nodiscard]] std::unique_ptr<Host> make_capturing_host(std::unique_ptr<Host> live,
                                                        std::shared_ptr<Tape> tape);

// Returns a Host that answers every call from `tape`, with no privilege and without waiting. After
// the tape's end, it acts as an idle machine. With `ended_ago`, the capture is dated to have ended
// that long before now, so that the service's history does not expire its samples.
[[nodiscard]] std::unique_ptr<Host> make_replaying_host(
    std::shared_ptr<Tape> tape, std::optional<Time> ended_ago = std::nullopt);

// Like a replaying Host, but real parsers answer the parse jobs, from the files as they are now and
// from the cache.
[[nodiscard]] std::unique_ptr<Host> make_reparsing_host(std::shared_ptr<Tape> tape);

}  // namespace ocs::capture

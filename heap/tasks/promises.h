// Reads Lwt's pending promises from a marked heap, as a graph of which promise awaits which. The
// method is that of bpf/walker/promises.h, but here every callback is followed.
#pragma once

#include "heap/marks.h"

namespace ocs::heap {

struct PendingPromise {
  // A callback that will run `function`, and then resolve the promise whose index is `next`.
  struct Callback {
    Address function;
    std::size_t next;
    bool is_race;  // The first of several promises to be resolved runs it, as with Lwt.pick.
  };

  std::vector<Callback> callbacks{};
  bool is_awaited = false;  // The promise has some callback, if only that of Lwt.async.
  // What will resolve the promise, if its own blocks show that. `canceller` is the function that
  // would take back the request.
  std::string_view event{};
  Address canceller = 0;
};

// Promises that are proxies for each other count as one.
[[nodiscard]] std::vector<PendingPromise> read_pending_promises(Blocks& blocks, const Marks& marks);

}  // namespace ocs::heap

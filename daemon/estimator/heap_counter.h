// Turns successive readings of one heap's state into the bytes that its program has allocated.
#pragma once

#include <algorithm>
#include <optional>

#include "symbolizer/base/time.h"
#include "symbolizer/ocaml/heap_state.h"

namespace ocs {

// What the runtime has counted since a process's heaps were first watched. Sizes are in bytes.
struct HeapReading {
  Time time = 0;
  std::uint64_t minor = 0;
  std::uint64_t promoted = 0;
  std::int64_t major = 0;  // The bytes allocated directly in the major heap.
  std::uint64_t minor_collections = 0;
  std::uint64_t major_collections = 0;
  // The runtime's own counts of collections, which run from the start of the process.
  std::uint64_t runtime_minor_collections = 0;
  std::uint64_t runtime_major_collections = 0;
};

// Returns the increase of a counter, or 0 if the counter has decreased.
[[nodiscard]] inline std::uint64_t growth(std::uint64_t before, std::uint64_t after) {
  return after - std::min(before, after);
}

class HeapCounter {
 public:
  HeapCounter(const HeapState& state, Time time);

  // Notes young_ptr from the registers of a timer sample in OCaml code. The copy in Caml_state is
  // only as recent as the last call into C.
  void note_pointer(Time time, std::uint64_t young_pointer) { pointer_ = {time, young_pointer}; }
  [[nodiscard]] Time pointer_time() const { return pointer_.time; }
  // Adds to `totals` the growth of the counts in `state`, which was read between `from` and `to`.
  // With `trusts_pointer`, the sampled young_ptr is used even if it may be of an earlier minor
  // cycle.
  void update(HeapState state, Time from, Time to, bool trusts_pointer, HeapReading& totals);

  [[nodiscard]] const HeapState& state() const { return state_; }
  [[nodiscard]] Time read_at() const { return read_at_; }
  // Returns the bytes allocated directly in the major heap since the first reading.
  [[nodiscard]] std::int64_t major_bytes() const { return major_bytes_; }

 private:
  HeapState state_;
  Time read_at_;
  Time cycle_first_read_at_;
  std::int64_t major_bytes_ = 0;
  // The words in the minor heap when watching began. The first promotion clears the value.
  std::optional<std::uint64_t> unwatched_in_cycle_;
  struct {
    Time time = 0;
    std::uint64_t value = 0;
  } pointer_;
};

}  // namespace ocs

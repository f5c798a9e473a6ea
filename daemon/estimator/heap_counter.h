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
  std::int64_t major = 0;  // These were allocated straight in the major heap.
  std::uint64_t minor_collections = 0;
  std::uint64_t major_collections = 0;
  std::uint64_t heap = 0;  // This is the size of the major heap.
  // These two count from the start of the process.
  std::uint64_t runtime_minor_collections = 0;
  std::uint64_t runtime_major_collections = 0;
};

// Returns 0 for a count that has gone back.
[[nodiscard]] inline std::uint64_t growth(std::uint64_t before, std::uint64_t after) {
  return after - std::min(before, after);
}

class HeapCounter {
 public:
  HeapCounter(const HeapState& state, Time time);

  // The state's allocation pointer is as old as the last call into C. A timer's sample of OCaml
  // code has the current one.
  void note_pointer(Time time, std::uint64_t young_pointer) { pointer_ = {time, young_pointer}; }
  [[nodiscard]] Time pointer_time() const { return pointer_.time; }
  // Adds to `totals` what is new in a state that was read between `from` and `to`. With
  // `trusts_pointer`, even a pointer that may be of an earlier pass is used.
  void update(HeapState state, Time from, Time to, bool trusts_pointer, HeapReading& totals);

  [[nodiscard]] const HeapState& state() const { return state_; }
  [[nodiscard]] Time read_at() const { return read_at_; }
  // Returns the words that were allocated straight in the major heap.
  [[nodiscard]] std::int64_t major_words() const {
    return static_cast<std::int64_t>(state_.major - state_.promoted);
  }

 private:
  HeapState state_;
  Time read_at_;
  Time cycle_first_read_at_;
  std::optional<std::uint64_t> unwatched_in_cycle_;  // It is empty after the first collection.
  struct {
    Time time = 0;
    std::uint64_t value = 0;
  } pointer_;
};

}  // namespace ocs

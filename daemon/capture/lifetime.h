#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/system/clock.h"
#include "daemon/system/proc.h"

namespace ocs {

// A stack of the recording, before it has names.
enum class RawStackId : std::uint32_t {};

struct RawSample {
  Time time;
  RawStackId stack;
  std::uint32_t weight;
};

struct RawAllocation {
  Time time;
  std::uint64_t bytes;
  RawStackId stack;
  bool in_major_heap;
  bool promoted = false;
  bool stands_for_others = false;
};

struct Thread {
  std::string name;
  std::vector<RawSample> samples;
  std::vector<RawAllocation> allocations;
};

// What the runtime has counted since a process's heaps were first watched. Sizes are in bytes.
struct HeapReading {
  Time time = 0;
  std::uint64_t minor = 0;
  std::uint64_t promoted = 0;
  std::int64_t major = 0;  // Allocated straight there.
  std::uint64_t minor_collections = 0;
  std::uint64_t major_collections = 0;
  std::uint64_t heap = 0;  // The major heap's size.
  // Since the process began.
  std::uint64_t runtime_minor_collections = 0;
  std::uint64_t runtime_major_collections = 0;
};

// What the recording keeps of one process, from its fork to its exit.
struct Lifetime {
  Pid pid = 0;
  Time start = 0;  // 0 if it was running before the recording.
  std::optional<Time> end{};
  std::string program{};
  std::string executable{};
  std::string command{};
  std::optional<std::uint64_t> cpu_ns{};
  std::optional<int> wait_status{};
  std::map<Pid, Thread> threads{};
  std::vector<HeapReading> heap{};
  std::uint64_t unwatched_bytes = 0;
  bool listed = false;  // Among the recording's results.
  std::optional<std::uint32_t> owner{};
  struct {
    std::uint64_t id = 0;
    std::uint64_t start = 0;
  } stored{};  // Its row in the history.

  // What has been seen under two owners is root's.
  void note_owner(std::uint32_t seen) { owner = owner.value_or(seen) == seen ? seen : 0; }
};

}  // namespace ocs

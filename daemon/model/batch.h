// A batch is what was sampled in some span of time. The tracer yields batches, the history stores
// them, the socket carries them, and a profile is built from one.
#pragma once

#include <map>
#include <memory>

#include "daemon/model/code_mapping.h"
#include "daemon/model/frame_key.h"
#include "symbolizer/base/time.h"
#include "symbolizer/model/location.h"
#include "symbolizer/model/profile.h"

namespace ocs {

// A raw frame is one machine instruction. A Profile expands it into a frame for each inlined call.
enum class RawFrameId : std::uint32_t {};
enum class RawStackId : std::uint32_t {};
using RawStacks = PrefixTree<RawStackId, RawFrameId>;
using RawSample = BasicSample<RawStackId>;

struct RawFrame {
  FrameKey key;
  Location location{};  // The location stays empty until FrameNames::describe() fills it in.
};

struct Thread {
  std::string name;
  BySeries<std::vector<RawSample>> series;
};

struct OutputMarker : Marker {
  // The byte offset of a Coq sentence in its source file, which the client turns into a line.
  std::optional<std::uint64_t> coq_offset{};
};

// A process's sizes at one time, in bytes. `heap` and `allocated` are 0 if they are unknown.
struct MemoryReading {
  Time time = 0;
  std::uint64_t resident = 0;
  std::uint64_t heap = 0;       // The size of the major heap.
  std::uint64_t allocated = 0;  // The bytes allocated so far, in the minor and major heaps.
};

// What is recorded of one process, from its fork to its exit. All of its batches share one object.
struct RecordedProcess {
  Pid pid = 0;
  Time start = 0;  // A process that was running before the recording has a start of 0.
  std::optional<Time> end{};
  std::string program{};
  std::string executable{};
  std::string command{};
  std::optional<std::uint64_t> cpu_ns{};
  std::optional<int> wait_status{};
  std::optional<std::uint64_t> heap_bytes{};  // The latest size of the major heap.
  std::optional<CollectorState> collector{};
  std::vector<MemoryReading> memory{};  // The readings of the latest batch, in time order.
  std::vector<Counter> counters{};
  std::vector<OutputMarker> markers{};  // A marker that is still open ends at kForever.
  std::optional<std::uint32_t> owner{};
  std::vector<std::string> launchers{};  // As in Process.
  // The key of the process's row in the history, once it has one.
  struct {
    std::uint64_t id = 0;
    std::uint64_t start = 0;
  } stored{};

  // A process that has been seen under two owners belongs to root.
  void note_owner(std::uint32_t seen) { owner = owner.value_or(seen) == seen ? seen : 0; }
};

struct SampledProcess {
  std::shared_ptr<RecordedProcess> process;
  std::map<Pid, Thread> threads{};
};

struct Batch {
  struct File {
    Library library;  // The entry of FileId{0}, for kernel frames and labels, has no path.
    FileStamp stamp{};
  };

  Time start = 0;
  Time end = 0;
  std::uint64_t unix_offset = 0;  // A time in the batch plus `unix_offset` counts from 1970.
  Time interval = 0;
  std::vector<Metadata> metadata;
  std::vector<Diagnostic> diagnostics;
  std::optional<MachineSpeed> machine_speed;
  bool times_turns = false;  // An event loop was watched, so each of its long turns has a sample.
  AllocationSampling sampling;
  std::vector<SampledProcess> processes;
  RawStacks stacks;
  Table<RawFrameId, RawFrame> frames;
  std::map<FileId, File> files;
};

}  // namespace ocs

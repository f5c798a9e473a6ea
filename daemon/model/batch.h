// What was sampled in some time. A session yields batches, the history stores them, the socket
// carries them, and a profile is built from one.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "daemon/model/code_mapping.h"
#include "daemon/model/frame_key.h"
#include "symbolizer/base/time.h"
#include "symbolizer/model/location.h"
#include "symbolizer/model/profile.h"

namespace ocs {

// A stack of addresses, whose frames have yet to be expanded into functions.
enum class RawStackId : std::uint32_t {};
using RawStacks = PrefixTree<RawStackId, FrameKey>;
using RawSample = BasicSample<RawStackId>;

struct Thread {
  std::string name;
  BySeries<std::vector<RawSample>> series;
};

struct OutputMarker : Marker {
  // A Coq sentence starts at this byte of its file. The client turns that into a line.
  std::optional<std::uint64_t> coq_offset{};
};

// What a recording keeps of one process, from its fork to its exit. All its batches share this.
struct RecordedProcess {
  Pid pid = 0;
  Time start = 0;  // It is 0 if the process was running before the recording.
  std::optional<Time> end{};
  std::string program{};
  std::string executable{};
  std::string command{};
  std::optional<std::uint64_t> cpu_ns{};
  std::optional<int> wait_status{};
  std::optional<std::uint64_t> heap_bytes{};  // Only the history has this, as it was last read.
  std::vector<Counter> counters{};
  std::vector<OutputMarker> markers{};  // The last may end at kForever.
  std::optional<std::uint32_t> owner{};
  struct {
    std::uint64_t id = 0;
    std::uint64_t start = 0;
  } stored{};  // This identifies its row in the history.

  // A process that has been seen under two owners is root's.
  void note_owner(std::uint32_t seen) { owner = owner.value_or(seen) == seen ? seen : 0; }
};

struct SampledProcess {
  std::shared_ptr<RecordedProcess> process;
  std::map<Pid, Thread> threads{};
};

struct Batch {
  struct File {
    Library library;  // Its path is empty for the kernel and for labels.
    FileStamp stamp{};
  };
  struct NamedFrame {
    FileId file;
    Location location;
  };

  Time start = 0;
  Time end = 0;
  std::uint64_t unix_offset = 0;  // Added to any time in the batch, it gives the time since 1970.
  Time interval = 0;
  std::vector<Figure> figures;
  std::optional<MachineSpeed> machine_speed;
  std::vector<SampledProcess> processes;
  RawStacks stacks;
  // The pipeline leaves these two empty, and the session fills them in.
  std::map<FileId, File> files;
  std::unordered_map<FrameKey, NamedFrame> frames;
};

}  // namespace ocs

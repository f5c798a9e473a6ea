// The messages that the service sends. schemas/protocol.schema.json describes their members, under
// the same names. All times are Unix times.
#pragma once

#include <variant>

#include "daemon/model/heap_snapshot.h"
#include "daemon/model/recording.h"
#include "daemon/model/thread_dump.h"
#include "symbolizer/model/task_group.h"

namespace ocs {

// A service refuses a request of a later version than its own, and says to restart it.
constexpr int kProtocolVersion = 3;

namespace reply {

struct End {};
struct Failure {
  std::string message;
  std::string hint;
};
struct Warning {
  std::string message;
  std::string hint;
};
struct HistoryStatus {
  std::optional<std::string> paused;
  bool readable = false;
  bool behind = false;
  std::uint64_t start_ms = 0;
  std::uint64_t bytes = 0;
  std::uint64_t max_age_ms = 0;
  std::uint64_t max_bytes = 0;
};
struct Status {
  int version = kProtocolVersion;
  std::string release = OCSAMPLED_VERSION;
  std::uint32_t frequency = 0;
  bool sampling = false;
  HistoryStatus history;
};

// An export of the history sends Page or Extent, and then a Gap for each span that lacks samples.
struct Page {
  Time start_ns = 0;
  std::uint64_t end_ms = 0;
  std::uint64_t last_bucket = 0;
  bool expired = false;
};
struct Extent {
  Time start_ns = 0;
};
struct Gap {
  Time start_ns = 0;
  Time end_ns = 0;
  std::string reason;
};

// A batch travels as the messages from BatchHeader to Bucket. Counters, markers and buckets belong
// to the latest Process.
struct BatchHeader {
  Time start_ns = 0;
  Time end_ns = 0;
  Time interval_ns = 0;
  std::vector<Metadata> figures;
  std::optional<MachineSpeed> machine_speed;
  AllocationSampling sampling;
  bool times_turns = false;
};
struct File {
  std::uint64_t id = 0;
  std::string path;
  std::string build_id;
};
struct NamedLocation {
  std::uint64_t id = 0;
  std::uint64_t file = 0;
  Location location;
};
struct Process {
  Pid pid = 0;
  std::string program;
  std::string command;
  Time start_ns = 0;
  std::optional<Time> end_ns;
  std::optional<Time> cpu_ns;
  std::optional<int> wait_status;
  std::optional<std::uint64_t> heap_bytes;
  std::optional<CollectorState> collector{};
  std::vector<MemoryReading> memory{};
  std::vector<std::string> launchers{};
};
struct Marker {
  Time start_ns = 0;
  std::optional<Time> end_ns;
  std::string text;
  std::optional<std::uint64_t> coq_offset;
};
struct Bucket {
  Pid tid = 0;
  std::string thread_name;
  std::string series;
  Labels labels = 0;
  Time start_ns = 0;
  Time interval_ns = 0;
  std::string stacks;  // The encoded stacks travel as the payload after the line of JSON.
};

struct Started {};
// This reply comes with a socket, on which the analyser asks the client for .cmt files.
struct TypeFilesWanted {};
struct CoqProcess {
  Pid pid = 0;
};

}  // namespace reply

using Reply = std::variant<reply::End, reply::Failure, reply::Warning, Diagnostic, reply::Status,
                           reply::Page, reply::Extent, reply::Gap, reply::BatchHeader, reply::File,
                           reply::NamedLocation, reply::Process, Counter, reply::Marker,
                           reply::Bucket, reply::Started, reply::CoqProcess, Progress, Statistics,
                           HeapSummary, reply::TypeFilesWanted, ThreadReading, TaskGroup>;

}  // namespace ocs

// What passes between ocsampled and the analyser, the sandboxed process that copies and analyses a
// heap.
#pragma once

#include "daemon/model/census_log.h"
#include "daemon/model/heap_snapshot.h"
#include "daemon/model/parse_messages.h"
#include "daemon/sandbox/messages.h"
#include "heap/core_file.h"
#include "heap/snapshot.h"

namespace ocs {

// The argument that makes ocsampled run as the analyser.
constexpr const char* kAnalyserArgument = "internal-heap";
// A heap snapshot is refused if the process has mapped more private writable memory than this.
constexpr std::uint64_t kMaxWritableBytes = std::uint64_t{256} << 30;

struct HeapStep {
  enum class Kind : std::uint32_t {
    kOpenProcess,  // kOpenProcess passes the descriptors of /proc/PID/mem and /proc/PID/pagemap.
    kOpenCore,  // kOpenCore passes a core file, which then stands in for `mappings` and `threads`.
    kAddFile,   // kAddFile passes the file that `file` describes.
    kSurvey,    // kSurvey finds the safe points and the OCaml threads of a running process.
    kPrepare,   // kPrepare faults in the copy's buffer, which is slower than the copy itself.
    kCopy,      // kCopy is exact only if the runtime has not run since the last kSurvey.
    // kMeasure marks the latest copy, and keeps it if its roots reach at least `least_bytes`.
    kMeasure,
    // kAnalyse turns the kept copy into a snapshot, and frees all copies. It passes the socket on
    // which to ask for .cmt files.
    kAnalyse,
    kDiscard,    // kDiscard frees all copies.
    kCensus,     // kCensus takes the census of the latest copy, with the roots of `sampled`.
    kListTasks,  // kListTasks lists the tasks in the kept copy.
  } kind{};
  heap::CoreFile::CodeFile file{};
  std::vector<heap::MappedRange> mappings{};
  std::vector<heap::ThreadState> threads{};
  Time longest_copy_ns = kForever;  // kPrepare only estimates a copy that would take longer.
  std::uint64_t least_bytes = 0;
  bool expects_more = false;  // After kMeasure, a buffer for a larger copy is faulted in.
  std::vector<SampledBlock> sampled{};
};

enum class CopyOutcome : std::uint8_t {
  kExact,
  kChanged,     // The runtime ran before the copy was done.
  kPromoting,   // A minor collection is under way. The copy can be read, but may lose pointers.
  kCompacting,  // No copy was made.
};

struct HeapStepReply {
  std::string error;
  std::string hint;
  heap::CoreFile core;  // Only the core file's code, pid, program and command are sent.
  ocaml::Kind file_kind = ocaml::Kind::kOther;
  std::string ocaml_version;
  heap::SafePoints safe_points;
  heap::OcamlThreads ocaml_threads;
  Time copy_ns = 0;  // kPrepare estimates how long a copy will take.
  CopyOutcome outcome = CopyOutcome::kExact;
  std::uint64_t retained_bytes = 0;
  heap::HeapSnapshot snapshot;
  Census census;
  std::vector<TaskGroup> tasks;
};

void transfer(auto& wire, MissingTypes& m) {
  wire(m.module, m.binary, m.path, m.refusal, m.is_later, m.bytes);
}
void transfer(auto& wire, TaskGroup& m) { wire(m.kind, m.count, m.frames, m.waits_for); }
void transfer(auto& wire, HeapStep& m) {
  wire(m.kind, m.file, m.mappings, m.threads, m.longest_copy_ns, m.least_bytes, m.expects_more,
       m.sampled);
}
void transfer(auto& wire, HeapStepReply& m) {
  wire(m.error, m.hint, m.core.code, m.core.pid, m.core.program, m.core.command, m.file_kind,
       m.ocaml_version, m.safe_points, m.ocaml_threads, m.copy_ns, m.outcome, m.retained_bytes,
       m.snapshot, m.census, m.tasks);
}

namespace heap {
void transfer(auto& wire, MappedRange& m) { wire(m.range, m.kind); }
void transfer(auto& wire, ThreadState& m) {
  for (auto& value : m.registers.general) wire(value);
  wire(m.registers.pc, m.place);
}
void transfer(auto& wire, CoreFile::CodeFile& m) { wire(m.range, m.offset, m.path, m.first_page); }
void transfer(auto& wire, SafePoints& m) {
  wire(m.after_collection, m.after_blocking, m.before_c_call, m.compiled_code, m.stub_code,
       m.promotion_code);
}
void transfer(auto& wire, OcamlThreads& m) { wire(m.c_stacks, m.lock_holders, m.states); }
void transfer(auto& wire, HeapSnapshot& m) {
  wire(m.retainers, m.stack, m.heap_bytes, m.lost_pointers, m.major_bytes, m.minor_bytes,
       m.bigarray_bytes, m.types.typed_bytes, m.types.mismatched_blocks, m.types.missing);
}
void transfer(auto& wire, Retainer& m) {
  wire(m.parent, m.label, m.category, m.sizes.retained, m.sizes.resident, m.sizes.blocks);
}
}  // namespace heap

// The analyser's main function: drops all privileges, and runs HeapSteps until its socket closes.
int run_analyser();

}  // namespace ocs

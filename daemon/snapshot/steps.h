// What passes between ocsampled and the process that copies and analyses a heap.
#pragma once

#include "daemon/model/parse_messages.h"
#include "daemon/sandbox/messages.h"
#include "heap/snapshot.h"

namespace ocs {

// The argument that makes ocsampled run as the sandboxed heap analyser.
constexpr const char* kAnalyserArgument = "internal-heap";
// A heap snapshot is refused if the process has mapped more private writable memory than this.
constexpr std::uint64_t kMaxWritableBytes = std::uint64_t{256} << 30;

struct MappedRange {
  enum class Kind : std::uint8_t { kOther, kConstants, kStaticData, kAnonymous };
  AddressRange range;
  Kind kind = Kind::kOther;

  [[nodiscard]] bool is_copied() const { return kind >= Kind::kStaticData; }
};

struct HeapStep {
  enum class Kind : std::uint32_t {
    kOpen,     // kOpen passes the descriptors of /proc/PID/mem and /proc/PID/pagemap.
    kAddFile,  // kAddFile passes a file that is mapped at `code`, from file offset `offset`.
    kPrepare,  // kPrepare faults in the copy's buffer, which is slower than the copy itself.
    kCopy,
    // kCheck finds whether the process ran during the copy. If so, it reads the most often changed
    // blocks again, and another kCopy must follow.
    kCheck,
    kAnalyse,
  } kind{};
  AddressRange code{};
  std::uint64_t offset = 0;
  std::vector<MappedRange> mappings{};
  std::vector<ocs_registers> running{};  // The registers of the threads paused in OCaml code.
  bool has_run = false;
};

struct HeapStepReply {
  std::string error;
  std::string hint;
  bool is_ocaml = false;
  bool has_run = false;
  std::vector<AddressRange> compiled_code;
  heap::HeapSnapshot snapshot;
};

void transfer(auto& wire, HeapStep& m) {
  wire(m.kind, m.code, m.offset, m.mappings, m.running, m.has_run);
}
void transfer(auto& wire, MappedRange& m) { wire(m.range, m.kind); }
void transfer(auto& wire, HeapStepReply& m) {
  wire(m.error, m.hint, m.is_ocaml, m.has_run, m.compiled_code, m.snapshot);
}

namespace heap {
void transfer(auto& wire, HeapSnapshot& m) {
  wire(m.retainers, m.blocks, m.lost_pointers, m.major_bytes, m.minor_bytes, m.bigarray_bytes);
}
void transfer(auto& wire, Retainer& m) { wire(m.parent, m.name, m.category, m.bytes); }
}  // namespace heap

// The analyser's main function: drops all privileges, and runs HeapSteps until its socket closes.
int run_analyser();

}  // namespace ocs

void transfer(auto& wire, ocs_registers& m) {
  for (auto& value : m.general) wire(value);
  wire(m.pc);
}

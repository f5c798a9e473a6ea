// The heap of one running process. We open the process and hold it, but only the sandboxed analyser
// follows pointers in its memory.
#pragma once

#include <set>

#include "daemon/access/access.h"
#include "daemon/snapshot/analyser.h"
#include "daemon/snapshot/hold.h"
#include "daemon/snapshot/retainer_batch.h"

namespace ocs {

// A file is identified by its device and inode.
using FileIdentity = std::pair<std::uint64_t, std::uint64_t>;

class LiveHeap {
 public:
  // What a caller does while the process is held.
  struct Hooks {
    // `when_held` runs once, before the analyser is asked for anything.
    std::function<void(const Waiter&)> when_held = [](const Waiter&) {};
    // `before_copy` runs in each attempt, and sees the process as the copy will have it.
    std::function<void()> before_copy = [] {};
  };

  LiveHeap(const ProcessHandle& process, const Access& access, Analyser& analyser)
      : process_(process), access_(access), analyser_(analyser) {}

  // Gives the analyser the files that the process has newly mapped, and returns what the process
  // runs. Throws if that is OCaml code whose heap cannot be read.
  ocaml::Kind load_files(const Waiter& wait);
  // Finds where the process can be held. Throws if its runtime is not running.
  void survey(const Waiter& wait);
  // Faults in the copy's buffer, so that the hold need not wait for that. That takes long, so it is
  // skipped for a busy process that will be refused for a hold of over `limit`.
  void prepare(Time limit, const Waiter& wait);
  // Makes an exact copy, or throws.
  CopyFacts copy(Tracees& tracees, const HoldOptions& options, const Hooks& hooks);

  // Returns how long the process has been held, over all copies and failed attempts.
  [[nodiscard]] Time held_ns() const { return held_ns_; }
  [[nodiscard]] const std::set<FileIdentity>& files() const { return files_; }
  [[nodiscard]] std::uint64_t private_bytes() const;
  // Returns whether an exit or an exec has freed the memory that load_files() opened.
  [[nodiscard]] bool is_gone() const;
  // Returns the runtime's count of what it has allocated in the major heap, or 0 before a survey.
  [[nodiscard]] std::uint64_t allocated_bytes() const;

 private:
  void open_memory(Pid thread, const Waiter& wait);
  [[nodiscard]] std::vector<heap::MappedRange> mappings() const;
  void copy_held(Hold& hold, const Hooks& hooks);

  // The caller's rights are checked again after each use of the bare pid, which could be reused.
  const ProcessHandle& process_;
  const Access& access_;
  Analyser& analyser_;
  std::set<FileIdentity> files_;
  Fd memory_;
  const ocaml::Release* release_ = nullptr;
  ocaml::Kind kind_ = ocaml::Kind::kOther;
  heap::SafePoints safe_points_;
  heap::OcamlThreads ocaml_threads_;
  Time copy_ns_ = 0;
  Time held_ns_ = 0;
  std::vector<Diagnostic> diagnostics_;
};

// Returns the error for a process or a core file that has no native OCaml code.
[[nodiscard]] Error not_native(ocaml::Kind kind, const std::string& program);

}  // namespace ocs

// Tracks the mappings of each followed process, and publishes them to the BPF programs. With
// Settings::all, every process is tracked, in order to find those that run OCaml.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <set>

#include "daemon/model/batch.h"
#include "daemon/model/settings.h"
#include "daemon/process/address_space.h"
#include "daemon/process/process_host.h"

namespace ocs {

// One program that a process runs: from a fork or an exec, to the next exec or its exit.
struct Process {
  Pid pid;
  Time start;
  std::shared_ptr<RecordedProcess> recorded;
  AddressSpace space{};
  std::string name{};        // The process's `comm`, which the kernel cuts to 15 bytes.
  std::string executable{};  // The base name of the executable file.
  std::string command{};
  // The names of the earlier programs of this process that are fronts for it, as Rocq's coqc is for
  // rocqworker. Users know the program by these names too.
  std::vector<std::string> launchers{};
  Time last_active = kForever;  // kForever while the program runs, and then its last record's time.
  std::shared_ptr<CodeFile> program{};
  // The user whose quota of the pool the process's unwind tables count against.
  std::optional<std::uint32_t> user{};
  bool unexamined = false;
  bool ignored = false;
  bool has_event_loop = false;
  bool forked = false;             // The process has forked and not yet called exec.
  bool replaces_previous = false;  // The pid's previous Process has exec'd this one.

  // The list of mappings that was last published to the BPF programs, and its place in the pool.
  std::vector<ocs_mapping> published{};
  Pool::Block published_block{};
  std::uint32_t serial = 0;
  Time next_publication = 0;

  [[nodiscard]] bool is_running() const { return last_active == kForever; }
  [[nodiscard]] bool is_sampled() const { return is_running() && !ignored; }
};

class Processes {
 public:
  enum class Selection { kWanted, kIgnored, kUndecided };

  Processes(const Settings& settings, Audience audience, ProcessHost& host, FileSource& files,
            Pool& pool)
      : settings_(settings),
        only_owner_(audience.only_owner),
        has_quotas_(audience.is_all_users()),
        host_(host),
        files_(files),
        pool_(pool) {}

  // Follows a process that is already running.
  void adopt(Pid pid);
  // Follows our own child, from its next exec on.
  void expect(Pid pid);

  void apply(const ProcessEvents& drained);
  [[nodiscard]] Time known_to() const { return known_to_; }

  // Returns the Process that had `pid` at `time`, or null.
  [[nodiscard]] Process* find(Pid pid, Time time);
  // Like find(), but reads an unknown process from /proc. Use it for a pid from a BPF record.
  [[nodiscard]] Process& find_followed(Pid pid, Time time);
  [[nodiscard]] Selection select(Process& process, Time time);

  void republish(Pid pid) { stale_.insert(pid); }
  // Schedules a new list of mappings for each process that was waiting for an unwind table.
  void republish_waiting() { stale_.merge(waiting_); }
  void publish();
  [[nodiscard]] bool has_unpublished() const { return !stale_.empty(); }
  [[nodiscard]] std::uint32_t next_serial() { return ++serial_; }

  // Returns whether any live process is being sampled, or may still be selected for sampling.
  [[nodiscard]] bool any_of_interest() const;
  void for_each_sampled(const std::function<void(const Process&)>& visit) const;
  // Returns whether any sampled process has mapped the code of an event loop.
  [[nodiscard]] bool has_had_event_loop() const { return has_had_event_loop_; }
  // Whether a process is known, and has not been seen to exit.
  [[nodiscard]] bool is_alive(Pid pid);
  // Updates a process's name, owner and command line from the BPF record of its exec.
  void note_exec(const ocs_header& header, std::string_view arguments);

  // Forgets the processes and mappings that ended before `time`.
  void forget_before(Time time);
  // Counts the processes that were ignored because their program could not be read.
  [[nodiscard]] std::uint64_t unexamined() const { return unexamined_; }
  [[nodiscard]] std::set<std::uint32_t> take_owners_of_unexamined();

 private:
  Process& begin(Pid pid, Time time, std::shared_ptr<RecordedProcess> recorded);
  Process& read_from_proc(Pid pid, Time unsure_from);
  void apply(const ProcessEvent& event);
  Mapping open(Process& process, const CodeMapping& mapping, Time mapped_at);
  void note_launchers(Process& process);
  void recover_from_loss(Time lost_from);
  void publish(Process& process);
  [[nodiscard]] std::uint32_t user_of(Process& process);

  const Settings& settings_;
  std::optional<std::uint32_t> only_owner_;
  bool has_quotas_;
  ProcessHost& host_;
  FileSource& files_;
  Pool& pool_;
  std::map<Pid, std::list<Process>> by_pid_;  // The programs that each pid has run, oldest first.
  std::set<Pid> stale_;
  std::set<Pid> waiting_;  // The processes whose published mappings still lack an unwind table.
  Time known_to_ = 0;
  std::uint32_t serial_ = 0;
  bool has_had_event_loop_ = false;
  std::uint64_t unexamined_ = 0;
  std::vector<std::shared_ptr<const RecordedProcess>> newly_unexamined_;
};

}  // namespace ocs

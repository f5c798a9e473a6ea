#pragma once

#include <list>
#include <map>
#include <set>

#include "daemon/capture/address_space.h"
#include "daemon/capture/lifetime.h"
#include "daemon/capture/sampler.h"
#include "daemon/capture/sideband.h"

namespace ocs {

// One program that a process runs: from a fork or an exec, to the next exec or its exit.
struct Process {
  Pid pid;
  Time start;
  std::shared_ptr<Lifetime> lifetime;
  AddressSpace space{};
  std::string name{};           // As the kernel has it, cut to 15 bytes.
  std::string executable{};     // The base name of its file.
  Time last_active = kForever;  // Once it has ended: its last sign of life.
  std::shared_ptr<CodeFile> program{};
  bool unexamined = false;
  bool ignored = false;
  bool forked = false;  // It runs its parent's program still.

  // What the kernel has been told.
  std::vector<ocs_mapping> published{};
  Pool::Block published_block{};
  std::uint32_t serial = 0;
  Time next_publication = 0;
};

// Knows what each followed process has mapped, and tells the kernel. With Settings::all it knows
// every process, in order to find those that run OCaml.
class Processes {
 public:
  enum class Verdict { kWanted, kIgnored, kUndecided };

  Processes(const Settings& settings, Sampler& sampler, Files& files, Pool& pool)
      : settings_(settings), sampler_(sampler), files_(files), pool_(pool) {}

  // Starts on a process that is already running.
  void adopt(Pid pid);
  // The same for our own child, from its next exec.
  void expect(Pid pid);

  void apply(const Sideband::Batch& batch);
  [[nodiscard]] Time known_to() const { return known_to_; }

  // The program that had this id at that time, or null.
  [[nodiscard]] Process* find(Pid pid, Time time);
  // The same for a process that the kernel follows, so that it is never null.
  [[nodiscard]] Process& find_followed(Pid pid, Time time);
  [[nodiscard]] Verdict judge(Process& process, Time time);

  void republish(Pid pid) { stale_.insert(pid); }
  // For when files have changed.
  void republish_waiting() { stale_.merge(waiting_); }
  void publish();
  [[nodiscard]] bool has_unpublished() const { return !stale_.empty(); }
  [[nodiscard]] std::uint32_t next_serial() { return ++serial_; }

  // Whether a process is alive that is sampled, or may yet be.
  [[nodiscard]] bool any_of_interest() const;
  [[nodiscard]] std::uint64_t count_running() const;
  // Takes in the kernel's record of an exec.
  void note_exec(const ocs_header& header, std::string_view arguments);

  // Forgets what no sample from `time` on can need.
  void forget_before(Time time);
  // Removes from the kernel's maps the processes that are gone, even those whose records were lost.
  void unfollow_exited();
  // Those that were ignored because their program could not be read.
  [[nodiscard]] std::uint64_t unexamined() const { return unexamined_; }
  [[nodiscard]] std::set<std::uint32_t> take_owners_of_unexamined();

 private:
  Process& begin(Pid pid, Time time, std::shared_ptr<Lifetime> lifetime);
  Process& read_from_proc(Pid pid, Time unsure_from);
  void apply(const ProcessEvent& event);
  Mapping open(Process& process, const CodeMapping& mapping, Time mapped_at);
  void recover_from_loss(Time lost_from);
  void publish(Process& process);

  const Settings& settings_;
  Sampler& sampler_;
  Files& files_;
  Pool& pool_;
  std::map<Pid, std::list<Process>> by_pid_;  // Oldest first.
  std::set<Pid> stale_;
  std::set<Pid> waiting_;  // Published without some table.
  Time known_to_ = 0;
  std::uint32_t serial_ = 0;
  std::uint64_t unexamined_ = 0;
  std::vector<std::shared_ptr<const Lifetime>> newly_unexamined_;
};

}  // namespace ocs

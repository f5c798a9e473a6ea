#pragma once

#include "daemon/allocation/allocations.h"
#include "daemon/capture/frame_names.h"
#include "daemon/capture/late_walks.h"
#include "daemon/capture/recording.h"

namespace ocs {

// One recording, from loading the BPF programs to the finished profile. It belongs to one thread,
// which calls work() all the while. Its constructor opens the timers and the side-band.
class Recorder : public RecordingSource {
 public:
  // With the `program` that a command will run, that is read meanwhile, by a thread.
  explicit Recorder(Settings settings, const std::string& program = {});

  // These return once the tables are ready, or will soon be.
  void follow_command(Pid child) override;
  void follow_running(std::span<const Pid> roots) override;
  void follow_all() override;

  void start() override;
  bool work(std::span<const int> others, Time deadline) override;
  [[nodiscard]] const Tally& tally() const override { return aggregator_.tally(); }
  [[nodiscard]] Recording finish() override;

  // For a recording without end: takes what has been sampled. Samples that a slow file keeps from
  // being walked or named are left for a later harvest, but the last takes them as they are.
  // names() has its frames until the harvest after the next.
  enum class HarvestKind { kRoutine, kForClient, kLast };
  [[nodiscard]] Harvest harvest(HarvestKind kind);
  // Whether the latest harvest left any.
  [[nodiscard]] bool is_behind() const { return behind_; }
  [[nodiscard]] const FrameNames& names() const { return names_; }
  [[nodiscard]] Statistics statistics() const;
  [[nodiscard]] std::set<std::uint32_t> take_owners_of_unexamined() {
    return processes_.take_owners_of_unexamined();
  }
  [[nodiscard]] bool timers_running() const { return sampler_.timers_running(); }

 private:
  void handle_record(Bytes record);
  void handle_exit(const ocs_exit& exit);
  void retry_exits();
  void read_events();
  void tidy_up();
  void follow_cpus();
  void catch_up(Time deadline);
  void settle_allocations(Recording& recording);
  [[nodiscard]] Time pace(Time interval) const;
  void preload(const std::string& program);
  void wait_for_tables(Time deadline);

  const Time created_at_ = now();
  const Settings settings_;
  Sampler sampler_;
  Sideband sideband_;
  Pool pool_;
  Aggregator aggregator_;
  Loader loader_;
  FrameNames names_;
  Files files_;
  Processes processes_;
  Assembler assembler_;
  LateWalks late_walks_;
  std::optional<Allocations> allocations_;
  std::vector<ocs_header> undecided_exits_;
  std::vector<int> cpus_;
  std::uint64_t cpu_starts_ = 0;
  Time start_ = 0;
  bool sampling_ = false;
  bool caught_up_ = true;
  bool lost_cpus_ = false;
  bool took_back_ = false;
  bool behind_ = false;
  bool named_early_ = false;
  Time last_interest_ = 0;
  Time next_tidying_ = 0;
  Time next_sweep_ = 0;
};

}  // namespace ocs

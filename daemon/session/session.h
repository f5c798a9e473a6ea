// Joins the sources to the pipeline, and yields batches with their names.
#pragma once

#include "daemon/code/code.h"
#include "daemon/session/recording.h"
#include "daemon/sources/allocations.h"
#include "daemon/sources/cpu_time_check.h"
#include "daemon/sources/footprints.h"
#include "daemon/sources/output_markers.h"
#include "daemon/sources/timer.h"
#include "daemon/sources/waiting_threads.h"

namespace ocs {

// It belongs to one thread, which calls work() all the while.
class Session : public RecordingSource {
 public:
  // If a command is to run `program`, that is read while the BPF programs are loaded.
  explicit Session(Settings settings, const std::string& program = {});

  // These return once the tables are ready, or will soon be.
  void follow_command(Pid child) override;
  void follow_running(std::span<const Pid> roots) override;
  void follow_all() override;

  void start() override;
  bool work(std::span<const int> others, Time deadline) override;
  [[nodiscard]] const Tally& tally() const override {
    return pipeline_.aggregator.tally(SeriesId::kCpu);
  }
  [[nodiscard]] std::vector<Pid> take_coq_processes() override {
    return output_.take_coq_processes();
  }
  [[nodiscard]] Recording finish() override;

  // Takes what an endless recording has sampled so far. Samples that wait for a slow file are left
  // for a later batch, but the last batch takes them as they are.
  enum class BatchKind { kRoutine, kForClient, kLast };
  [[nodiscard]] Batch take_batch(BatchKind kind);
  // Whether the latest batch left any samples.
  [[nodiscard]] bool is_behind() const { return behind_ != Behind::kNo; }
  [[nodiscard]] Statistics statistics() const;
  [[nodiscard]] std::set<std::uint32_t> take_owners_of_unexamined() {
    return pipeline_.processes.take_owners_of_unexamined();
  }
  // Returns the processes whose sampled CPU time has come to disagree with the kernel's count.
  [[nodiscard]] std::vector<CpuTimeMismatch> check_cpu_times();
  [[nodiscard]] std::uint64_t peak_pool_bytes() const { return sampler_.pool().peak_bytes(); }
  [[nodiscard]] bool timers_running() const { return timer_.running(); }

 private:
  enum class Behind { kNo, kWalking, kNaming };
  enum class Stage { kPreparing, kSampling, kNamingEarly, kLostCpus, kEnded };

  void handle_record(Bytes record);
  void read_events() { pipeline_.processes.apply(timer_.sideband.drain()); }
  void clean_up();
  void sample_each_thread();
  void follow_cpus();
  void wait_for_tables(Time deadline);
  void catch_up(Time deadline);
  [[nodiscard]] Batch start_new_batch();
  [[nodiscard]] Time stretch(Time interval) const;

  const Time created_at_ = now();
  const Settings settings_;
  Batch batch_;  // This is the batch that is being filled.
  Timer timer_;
  Sampler sampler_;
  Code code_;
  Pipeline pipeline_;
  Footprints footprints_{pipeline_.processes, settings_.in_background};
  std::optional<Allocations> allocations_;
  WaitingThreads waiting_{sampler_, pipeline_};
  OutputMarkers output_{sampler_, pipeline_.processes};
  CpuTimeCheck cpu_check_{settings_, sampler_, pipeline_.processes};
  Stage stage_ = Stage::kPreparing;
  Behind behind_ = Behind::kNo;
  bool ring_is_empty_ = true;
  Time last_interest_ = 0;  // A process that may be sampled was last alive then.
  Time next_clean_up_ = 0;
  Time next_sweep_ = 0;
};

}  // namespace ocs

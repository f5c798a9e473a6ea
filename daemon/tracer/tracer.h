// The Tracer drives a set of data sources over a Host. It loads their BPF programs, passes the
// kernel's records to them and to the pipeline, and yields batches with named frames.
#pragma once

#include "daemon/code/files.h"
#include "daemon/code/frame_names.h"
#include "daemon/model/recording.h"
#include "daemon/sources/data_source.h"

namespace ocs {

// A driver adds sources, calls start(), calls step() for as long as it likes, and then finish().
class Tracer {
 public:
  // The kernel does not wake us for a sample, so the ring buffer is read at this interval.
  static constexpr Time kPollInterval = 100 * kMillisecond;
  // Sampling goes on without the unwind tables that take longer than this to build.
  static constexpr Time kLoadTimeout = 20 * kSecond;

  Tracer(Host& host, Settings settings, NamingOptions naming = {});

  template <typename Source, typename... Arguments>
  Source& add(Arguments&&... arguments) {
    sources_.push_back(std::make_unique<Source>(context_, std::forward<Arguments>(arguments)...));
    return static_cast<Source&>(*sources_.back());
  }
  // Adds the source of each series, other than CPU time, that the settings ask for.
  void add_series_sources();

  enum class Descendants { kFollow, kIgnoreExisting };
  // Loads the BPF programs, waits for the target's unwind tables, and starts the sources.
  void start(const Target& target, Descendants descendants = Descendants::kFollow);

  // Waits for input and handles it. Returns by `deadline`, or when one of `others` is readable.
  void step(std::span<const int> others, Time deadline);
  void set_poll_interval(Time interval) { poll_interval_ = interval; }
  // Returns whether a CPU has come or gone, so that reopen_events() is needed.
  [[nodiscard]] bool cpus_have_changed() const { return cpus_have_changed_; }
  void reopen_events();

  // Handles all samples taken so far, and waits until `deadline` for the unwind tables they need.
  void catch_up(Time deadline);
  // Returns the samples since the last batch. Unless `is_last`, a sample is left for a later batch
  // if it lacks an unwind table, or if its frames are still unnamed after waiting for `patience`.
  [[nodiscard]] Recording take_batch(Time patience, bool is_last);
  // Returns whether the latest batch left any samples for a later one.
  [[nodiscard]] bool is_behind() const { return left_unwalked_ || left_unnamed_; }
  // Stops the sources, and returns all that has been sampled as one batch.
  [[nodiscard]] Recording finish();

  [[nodiscard]] Time start_time() const { return pipeline_.start; }
  [[nodiscard]] const Batch& current_batch() const { return batch_; }
  [[nodiscard]] Progress progress() const;
  [[nodiscard]] Processes& processes() { return pipeline_.processes; }

 private:
  void load(const Target& target);
  void follow_running(std::span<const Pid> roots, Descendants descendants);
  void wait_for_tables(Time deadline);
  void handle_record(Bytes record);
  void read_process_events();
  void clean_up();
  void check_cpus();
  void request_names();
  [[nodiscard]] Batch cut_batch(Time end);
  [[nodiscard]] Recording complete(Batch batch);

  Host& host_;
  const Settings settings_;
  const Time created_at_ = host_.now();
  Batch batch_;  // The batch that is being filled.
  Pool pool_;
  ParseQueue queue_{host_};
  FrameNames names_;
  Files files_;
  Pipeline pipeline_;
  TraceContext context_;
  std::vector<std::unique_ptr<DataSource>> sources_;
  TraceConfig config_;

  Statistics counts_;  // The statistics that the Tracer itself counts, such as lost events.
  Time poll_interval_ = kPollInterval;
  Time sources_due_ = kForever;
  Time next_clean_up_ = 0;
  Time next_sweep_ = 0;
  Time caught_up_to_ = 0;  // The start of the latest catch_up().
  Time early_naming_at_ = kForever;
  bool ring_is_empty_ = true;
  bool cpus_have_changed_ = false;
  bool left_unwalked_ = false;
  bool left_unnamed_ = false;
};

}  // namespace ocs

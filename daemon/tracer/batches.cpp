// How the Tracer ends a batch: names its frames, and has the sources complete it.
#include "daemon/log/log.h"
#include "daemon/tracer/tracer.h"

namespace ocs {

Progress Tracer::progress() const {
  const Tally& tally = pipeline_.aggregator.tally(SeriesId::kCpu);
  return {tally.samples, tally.incomplete(), tally.max_depth};
}

void Tracer::request_names() {
  files_.for_each([&](const CodeFile& file) { names_.request(file, false); });
}

// Takes the batch that is being filled, and starts the next.
Batch Tracer::cut_batch(Time end) {
  Batch batch = pipeline_.aggregator.take();
  batch.end = batch_.start = end;
  batch.unix_offset = host_.unix_offset();
  batch.interval = settings_.interval();
  return batch;
}

Recording Tracer::complete(Batch batch) {
  names_.describe(batch);
  Statistics statistics = counts_;
  statistics.tally = pipeline_.aggregator.tally(SeriesId::kCpu);
  statistics.kernel = read_shared<ocs_counters>(host_, "counters");
  statistics.interval = settings_.interval();
  statistics.duration = batch.end - pipeline_.start;
  statistics.overhead_budget = settings_.max_overhead_percent / 100;
  statistics.processes = batch.processes.size();
  statistics.unexamined_processes = processes().unexamined();
  statistics.unusable_files = files_.unusable();
  statistics.peak_open_files = files_.peak_open();
  statistics.peak_table_bytes = pool_.peak_bytes();
  statistics.ocaml_versions = files_.ocaml_versions();
  for (const auto& source : sources_) source->flush(batch, statistics);
  return {std::move(batch), std::move(statistics)};
}

Recording Tracer::take_batch(Time patience, bool is_last) {
  if (is_last) pipeline_.unwinder.give_up();
  request_names();
  names_.start_batch(left_unnamed_);
  Batch batch = cut_batch(host_.now());
  while (names_.busy() && host_.now() < batch.end + patience) step({}, batch.end + patience);
  left_unwalked_ = pipeline_.unwinder.oldest() < caught_up_to_;
  left_unnamed_ = !is_last && names_.busy() &&
                  pipeline_.aggregator.take_back(
                      batch, [&](const FrameKey& key) { return names_.is_pending(key); });
  return complete(std::move(batch));
}

Recording Tracer::finish() {
  for (const auto& source : sources_) source->stop(host_.now());
  const Time end = host_.now();
  if (config_.needs_tables_last) wait_for_tables(end + kLoadTimeout);
  for (const auto& source : sources_) source->take_last_samples();
  catch_up(end + kLoadTimeout);
  pipeline_.unwinder.give_up();
  host_.stop_listening();
  log::debug("sampling has ended");

  // The record of an exit can be lost, so /proc is asked too.
  for (const Pid pid : settings_.all ? std::vector<Pid>() : host_.followed())
    counts_.running_processes += processes().is_alive(pid) && host_.is_running(pid) ? 1U : 0U;
  files_.drop_all();
  // A parser gets two attempts at a job. One that is silent for longer is stuck on a hung mount.
  const Time silence = 3 * settings_.parser_timeout;
  for (Time deadline = host_.now() + silence; names_.busy() && host_.now() < deadline;) {
    host_.wait({}, deadline);
    if (files_.collect()) deadline = host_.now() + silence;
  }
  log::debug("the frames are named");

  Recording recording = complete(cut_batch(end));
  recording.statistics.costs = host_.costs();
  const auto put_first = [](auto& all, auto first) {
    all.insert(all.begin(), first.begin(), first.end());
  };
  put_first(recording.batch.metadata, metadata_of(recording.statistics));
  put_first(recording.batch.diagnostics, diagnostics_of(recording.statistics));
  return recording;
}

}  // namespace ocs

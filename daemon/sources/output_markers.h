// The source of markers for what processes write to standard output and standard error.
#pragma once

#include "daemon/sources/coq_sentences.h"
#include "daemon/sources/data_source.h"

namespace ocs {

// A flood is output that comes too fast for a marker on each line. The BPF program counts a flood's
// writes as dropped, but saves the last one, whose marker labels what the process does next.
class OutputMarkerSource final : public DataSource {
 public:
  // `on_coq_process` is called when a process prints its first `coqc -time` line.
  OutputMarkerSource(TraceContext& trace, std::function<void(Pid)> on_coq_process)
      : DataSource(trace), on_coq_process_(std::move(on_coq_process)) {}

  void configure(TraceConfig& config) override;
  bool on_record(const ocs_header& header, Bytes record) override;
  // Adds the markers for writes that the output rate limit withheld, and for unterminated lines.
  void flush(Batch& batch, Statistics& statistics) override;

 private:
  struct Line {
    Time start = 0;
    std::string text;
    bool is_cut = false;
  };
  struct Writer {
    std::array<Line, 2> lines;  // The unfinished lines of standard output and of standard error.
    Time last_sentence_end = 0;
  };

  void add(Bytes record);
  // Adds the marker for a process's last write, if the output rate limit withheld that write.
  void end_flood(Pid pid);
  void add_text(RecordedProcess& process, Writer& writer, Line& line, std::string_view text,
                Time time);
  void end_line(RecordedProcess& process, Writer& writer, Line line, Time time);
  void start_marker(RecordedProcess& process, Time start, std::string text);

  std::function<void(Pid)> on_coq_process_;
  std::map<std::shared_ptr<RecordedProcess>, Writer> writers_;
  std::size_t count_ = 0;
  std::set<Pid> flooding_;
  // The kernel holds back the last write of a flood, and counts it as dropped. `held_` counts those
  // that were delivered later, and so got their markers after all.
  std::uint64_t held_ = 0;
  std::uint64_t over_limit_ = 0;
};

}  // namespace ocs

// Turns what processes write to standard output and error into their markers.
#pragma once

#include "daemon/pipeline/pipeline.h"
#include "daemon/sources/coq_sentences.h"
#include "daemon/sources/sampler.h"

namespace ocs {

class OutputMarkers {
 public:
  OutputMarkers(Sampler& sampler, Processes& processes)
      : sampler_(sampler), processes_(processes) {}

  void add(Bytes record);
  // Adds the last write of a process that will write no more, if that was in a flood.
  void end_flood(Pid pid);
  // Ends the floods, and the lines that have no line feed.
  void finish();
  // Returns the processes that have printed their first Coq sentence since the last call.
  [[nodiscard]] std::vector<Pid> take_coq_processes() { return std::exchange(new_coq_, {}); }
  // Returns how many writes have no marker, given how many the kernel has counted as dropped.
  [[nodiscard]] std::uint64_t dropped(std::uint64_t by_kernel) const {
    return by_kernel - std::min(by_kernel, held_) + over_limit_;
  }

 private:
  struct Line {
    Time start = 0;
    std::string text;
    bool is_cut = false;
  };
  struct Writer {
    std::array<Line, 2> lines;  // Each descriptor has one that is not finished yet.
    Time last_sentence_end = 0;
  };

  void add_text(RecordedProcess& process, Writer& writer, Line& line, std::string_view text,
                Time time);
  void end_line(RecordedProcess& process, Writer& writer, Line line, Time time);
  void start_marker(RecordedProcess& process, Time start, std::string text);

  Sampler& sampler_;
  Processes& processes_;
  std::map<std::shared_ptr<RecordedProcess>, Writer> writers_;
  std::size_t count_ = 0;
  std::set<Pid> flooding_;
  std::vector<Pid> new_coq_;
  std::uint64_t held_ = 0;
  std::uint64_t over_limit_ = 0;
};

}  // namespace ocs

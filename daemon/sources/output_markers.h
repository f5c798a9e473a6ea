// Turns what processes write to standard output and error into their markers.
#pragma once

#include "daemon/pipeline/pipeline.h"
#include "daemon/sources/coq_sentences.h"

namespace ocs {

class OutputMarkers {
 public:
  explicit OutputMarkers(Processes& processes) : processes_(processes) {}

  void add(Bytes record);
  // Ends the lines that have no line feed.
  void finish();
  // Returns how many writes came after the limit on markers.
  [[nodiscard]] std::uint64_t dropped() const { return dropped_; }

 private:
  struct Line {
    Time start = 0;
    std::string text;
    bool is_cut = false;
  };
  struct Writer {
    std::array<Line, 2> lines;  // Each descriptor has one that is not finished yet.
    std::optional<CoqSentences> sentences;
    Time last_sentence = 0;  // It ended then.
  };

  void add_text(RecordedProcess& process, Writer& writer, Line& line, std::string_view text,
                Time time);
  void end_line(RecordedProcess& process, Writer& writer, Line line, Time time);
  void start_marker(RecordedProcess& process, Time start, std::string text);

  Processes& processes_;
  std::map<std::shared_ptr<RecordedProcess>, Writer> writers_;
  std::size_t count_ = 0;
  std::uint64_t dropped_ = 0;
};

}  // namespace ocs

// A tape holds every answer that a Host gave during one recording, by question (a call with its
// arguments) and by round. A round lasts from one wait for input to the next.
//
// Answers are found by their question rather than by their position. So the same code replays a
// tape exactly, and changed code that asks in another order, or more often, still gets the answers
// of the same moment. The format is for tests, and can change with any commit.
#pragma once

#include <map>
#include <vector>

#include "symbolizer/base/wire.h"

namespace ocs::capture {

class Tape {
 public:
  Tape() = default;
  explicit Tape(const std::string& path);
  void save(const std::string& path);

  void next_round() { round_++; }
  [[nodiscard]] bool has_ended() const { return round_ > last_round_; }

  void add(const std::string& question, std::string answer);
  // Returns the tape's next answer in this round to a question about state, such as the time.
  // Failing that, returns the nearest answer of another round, or null if no round has one.
  [[nodiscard]] const std::string* find_state(const std::string& question);
  // Returns the taped events for `question`: all those of earlier rounds that were not yet taken,
  // and then the next one of this round. Every event is returned exactly once.
  [[nodiscard]] std::vector<std::string> take_events(const std::string& question);
  [[nodiscard]] const std::string* last_answer(const std::string& question) const;

  struct Track {
    std::string question;
    std::vector<std::uint32_t> rounds{};
    std::vector<std::string> answers{};
    std::size_t next = 0;
  };

 private:
  std::map<std::string, Track> tracks_;
  std::uint32_t round_ = 0;
  std::uint32_t last_round_ = 0;
};

// Returns a tape's key for a call of the Host: the wire encoding of its name and arguments.
[[nodiscard]] std::string question_of(std::string_view call, auto... arguments) {
  std::string name(call);
  WireWriter writer;
  writer(name, arguments...);
  return std::move(writer.bytes);
}

}  // namespace ocs::capture

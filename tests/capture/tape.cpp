#include "tests/capture/tape.h"

#include <fstream>
#include <numeric>
#include <sstream>

namespace ocs::capture {

void transfer(auto& wire, Tape::Track& m) { wire(m.question, m.rounds, m.answers); }

// A tape's file stores its round numbers delta-encoded, which compresses far better.
Tape::Tape(const std::string& path) {
  std::ostringstream bytes;
  if (!(bytes << std::ifstream(path).rdbuf())) throw system_error("cannot read " + path);
  for (Track& track : decode_message<std::vector<Track>>(bytes.str())) {
    if (track.rounds.empty() || track.rounds.size() != track.answers.size())
      throw Error(path + " is not a capture of this build", "run tests/captures/record");
    std::partial_sum(track.rounds.begin(), track.rounds.end(), track.rounds.begin());
    last_round_ = std::max(last_round_, track.rounds.back());
    tracks_[track.question] = track;
  }
}

void Tape::save(const std::string& path) {
  std::vector<Track> all;
  all.reserve(tracks_.size());
  for (const auto& [question, track] : tracks_) {
    std::vector<std::uint32_t>& rounds = all.emplace_back(track).rounds;
    std::adjacent_difference(rounds.begin(), rounds.end(), rounds.begin());
  }
  if (!(std::ofstream(path) << encode_message(all) << std::flush))
    throw system_error("cannot write " + path);
}

void Tape::add(const std::string& question, std::string answer) {
  Track& track = tracks_.try_emplace(question, Track{question}).first->second;
  track.rounds.push_back(round_);
  track.answers.push_back(std::move(answer));
}

const std::string* Tape::find_state(const std::string& question) {
  const auto found = tracks_.find(question);
  if (found == tracks_.end()) return nullptr;
  auto& [asked, rounds, answers, next] = found->second;
  while (next < rounds.size() && rounds[next] < round_) next++;
  if (next < rounds.size() && rounds[next] == round_) return &answers[next++];
  return &answers[next == 0 ? 0 : next - 1];
}

std::vector<std::string> Tape::take_events(const std::string& question) {
  std::vector<std::string> events;
  const auto found = tracks_.find(question);
  if (found == tracks_.end()) return events;
  auto& [asked, rounds, answers, next] = found->second;
  while (next < rounds.size() && rounds[next] < round_) events.push_back(answers[next++]);
  if (next < rounds.size() && rounds[next] == round_) events.push_back(answers[next++]);
  return events;
}

const std::string* Tape::last_answer(const std::string& question) const {
  const auto found = tracks_.find(question);
  return found == tracks_.end() ? nullptr : &found->second.answers.back();
}

}  // namespace ocs::capture

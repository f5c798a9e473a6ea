#include "daemon/sources/output_markers.h"

namespace ocs {
namespace {

constexpr std::size_t kMaxMarkers = 200'000;
constexpr std::size_t kMaxLineBytes = 200;
constexpr std::string_view kFlood = "[too much output]";

}  // namespace

// A line that was begun on the other descriptor may end after a later one.
void OutputMarkers::start_marker(RecordedProcess& process, Time start, std::string text) {
  std::vector<OutputMarker>& markers = process.markers;
  if (!markers.empty()) {
    start =
        std::max(start, markers.back().end == kForever ? markers.back().start : markers.back().end);
    markers.back().end = std::min(markers.back().end, start);
  }
  markers.push_back({{start, kForever, std::move(text)}});
  count_++;
}

void OutputMarkers::end_line(RecordedProcess& process, Writer& writer, Line line, Time time) {
  if (line.text.ends_with('\r')) line.text.pop_back();
  const std::optional<CoqSentence> sentence = parse_coq_time(line.text);
  if (!sentence) {
    if (line.text.find_first_not_of(" \t") != std::string::npos)
      start_marker(process, line.start, line.text + (line.is_cut ? "..." : ""));
    return;
  }
  // This line comes after its sentence, which covers its own messages. Coq's time leaves out the
  // parsing before it, and is rounded to a millisecond.
  if (writer.last_sentence_end == 0) new_coq_.push_back(process.pid);
  const Time start = std::max(std::exchange(writer.last_sentence_end, time),
                              time - std::min(time, sentence->duration + kMillisecond));
  while (!process.markers.empty() && process.markers.back().start >= start &&
         process.markers.back().end != start)
    process.markers.pop_back();
  start_marker(process, start, sentence->text);
  process.markers.back().coq_offset = sentence->offset;
  process.markers.back().end = std::max(time, process.markers.back().start);
}

void OutputMarkers::add_text(RecordedProcess& process, Writer& writer, Line& line,
                             std::string_view text, Time time) {
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    if (line.text.empty()) line.start = time;
    const std::size_t room = line.is_cut ? 0 : kMaxLineBytes - line.text.size();
    line.text += text.substr(0, std::min(end, room));
    line.is_cut |= end > room;
    if (end == text.size()) return;
    end_line(process, writer, std::exchange(line, {}), time);
    text.remove_prefix(end + 1);
  }
}

void OutputMarkers::add(Bytes record) {
  ByteReader reader(record);
  const auto header = reader.read<ocs_header>();
  const auto descriptor = reader.read<std::uint32_t>();
  const bool is_cut = reader.read<std::uint16_t>() != 0;
  held_ += reader.read<std::uint16_t>();
  const std::string_view text = as_text(reader.take(header.size));
  const Process& source = processes_.find_followed(header.pid, header.time);
  if (source.ignored) return;
  RecordedProcess& process = *source.recorded;
  if (descriptor == 0 || count_ >= kMaxMarkers) {
    if (descriptor == 0) {
      flooding_.insert(header.pid);
    } else {
      over_limit_++;
    }
    if (process.markers.empty() || process.markers.back().text != kFlood)
      start_marker(process, header.time, std::string(kFlood));
    writers_[source.recorded].lines = {};
    return;
  }
  Writer& writer = writers_[source.recorded];
  Line& line = writer.lines.at(descriptor - 1);
  const std::size_t half = is_cut ? text.size() / 2 : text.size();
  add_text(process, writer, line, text.substr(0, half), header.time);
  if (!is_cut) return;
  // The lines in the middle of one write would last no time. The last one names what follows.
  line.is_cut = true;
  add_text(process, writer, line, text.substr(half), header.time);
}

void OutputMarkers::end_flood(Pid pid) {
  const auto held = flooding_.erase(pid) != 0 ? sampler_.take_held_write(pid) : std::nullopt;
  if (held && processes_.find(pid, held->header.time) != nullptr)
    add(std::as_bytes(std::span(&*held, 1)));
}

void OutputMarkers::finish() {
  while (!flooding_.empty()) end_flood(*flooding_.begin());
  for (auto& [process, writer] : writers_) {
    for (const Line& line : writer.lines) end_line(*process, writer, line, line.start);
  }
}

}  // namespace ocs

#include "daemon/sources/output_markers.h"

namespace ocs {
namespace {

constexpr std::size_t kMaxMarkers = 200'000;
constexpr std::size_t kMaxLineBytes = 200;
constexpr std::string_view kFlood = "[too much output]";

}  // namespace

void OutputMarkerSource::configure(TraceConfig& config) {
  config.programs.insert("before_system_call");
  config.map_sizes["held_writes"] = OCS_MAX_FLOODS;
}

bool OutputMarkerSource::on_record(const ocs_header& header, Bytes record) {
  if (header.type == OCS_RECORD_EXIT) end_flood(header.pid);
  if (header.type != OCS_RECORD_OUTPUT) return false;
  add(record);
  return true;
}

// Starts a marker, and ends the previous one. The start is clamped so that markers never overlap,
// as lines on standard output and standard error can end out of order.
void OutputMarkerSource::start_marker(RecordedProcess& process, Time start, std::string text) {
  std::vector<OutputMarker>& markers = process.markers;
  if (!markers.empty()) {
    start =
        std::max(start, markers.back().end == kForever ? markers.back().start : markers.back().end);
    markers.back().end = std::min(markers.back().end, start);
  }
  markers.push_back({{start, kForever, std::move(text)}});
  count_++;
}

void OutputMarkerSource::end_line(RecordedProcess& process, Writer& writer, Line line, Time time) {
  if (line.text.ends_with('\r')) line.text.pop_back();
  const std::optional<CoqSentence> sentence = parse_coq_time(line.text);
  if (!sentence) {
    if (line.text.find_first_not_of(" \t") != std::string::npos)
      start_marker(process, line.start, line.text + (line.is_cut ? "..." : ""));
    return;
  }
  // Coq prints a sentence's time after the sentence has run, so its marker replaces those of its
  // own messages. That time leaves out parsing, and is rounded to a millisecond.
  if (writer.last_sentence_end == 0) on_coq_process_(process.pid);
  const Time start = std::max(std::exchange(writer.last_sentence_end, time),
                              time - std::min(time, sentence->duration + kMillisecond));
  while (!process.markers.empty() && process.markers.back().start >= start &&
         process.markers.back().end != start)
    process.markers.pop_back();
  start_marker(process, start, sentence->text);
  process.markers.back().coq_offset = sentence->offset;
  process.markers.back().end = std::max(time, process.markers.back().start);
}

void OutputMarkerSource::add_text(RecordedProcess& process, Writer& writer, Line& line,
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

void OutputMarkerSource::add(Bytes record) {
  ByteReader reader(record);
  const auto header = reader.read<ocs_header>();
  const auto descriptor = reader.read<std::uint32_t>();
  const bool is_cut = reader.read<std::uint16_t>() != 0;
  held_ += reader.read<std::uint16_t>();
  const std::string_view text = as_text(reader.take(header.size));
  const Process& source = trace().processes.find_followed(header.pid, header.time);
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
  // The BPF program sends only the two ends of a long write, as markers for the lines between would
  // have no duration.
  line.is_cut = true;
  add_text(process, writer, line, text.substr(half), header.time);
}

void OutputMarkerSource::end_flood(Pid pid) {
  if (flooding_.erase(pid) == 0) return;
  const auto held = lookup<ocs_output>(host(), "held_writes", pid);
  host().erase("held_writes", bytes_of(pid));
  if (held && trace().processes.find(pid, held->header.time) != nullptr) add(bytes_of(*held));
}

void OutputMarkerSource::flush(Batch&, Statistics& statistics) {
  while (!flooding_.empty()) end_flood(*flooding_.begin());
  for (auto& [process, writer] : writers_) {
    for (const Line& line : writer.lines) end_line(*process, writer, line, line.start);
  }
  auto& dropped = statistics.kernel.dropped_writes;
  dropped = dropped - std::min<std::uint64_t>(dropped, held_) + over_limit_;
}

}  // namespace ocs

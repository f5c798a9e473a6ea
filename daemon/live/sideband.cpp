#include "daemon/live/sideband.h"

#include <sys/sysmacros.h>

#include <atomic>
#include <climits>
#include <optional>

#include "daemon/live/cpu_event.h"
#include "symbolizer/base/bytes.h"

namespace ocs {
namespace {

// A CPU's side-band buffer has room for the records of about 300 process starts.
constexpr std::size_t kBufferBytes = 256 << 10;
// A build starts hundreds of processes a second, and to wake for each of their records would slow
// it by 5%. So a leaky bucket allows a burst of wake-ups, and then one in each interval.
constexpr Time kWakeInterval = 2 * kMillisecond;
constexpr Time kWakeBurst = 64 * kWakeInterval;
constexpr std::size_t kLargestRecord = PATH_MAX + 256;

CodeMapping parse_mapping(Pid thread, ByteReader& reader) {
  CodeMapping mapping{.thread = thread};
  mapping.start = reader.read<std::uint64_t>();
  mapping.end = mapping.start + reader.read<std::uint64_t>();
  mapping.offset = reader.read<std::uint64_t>();
  const auto major = reader.read<std::uint32_t>();
  mapping.device = makedev(major, reader.read<std::uint32_t>());
  mapping.inode = reader.read<std::uint64_t>();
  // PERF_RECORD_MMAP2 has the inode's generation, protection and flags before the path.
  mapping.path = reader.skip(16).read_string();
  return mapping;
}

std::optional<ProcessEvent> parse(const perf_event_header& header, Bytes body, Time time) {
  ByteReader reader(body);
  const auto pid = reader.read<Pid>();
  const auto second = reader.read<Pid>();
  if (pid == 0) return std::nullopt;  // perf reports pid 0 for a process outside our PID namespace.
  if (header.type == PERF_RECORD_MMAP2) {
    return ProcessEvent{.kind = ProcessEvent::kMap,
                        .time = time,
                        .pid = pid,
                        .mapping = parse_mapping(second, reader)};
  }
  if (header.type == PERF_RECORD_COMM && (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) {
    return ProcessEvent{.kind = ProcessEvent::kExec,
                        .time = time,
                        .pid = pid,
                        .name = std::string(reader.read_string())};
  }
  if (header.type == PERF_RECORD_FORK && reader.read<Pid>() == pid) {
    return ProcessEvent{.kind = ProcessEvent::kFork, .time = time, .pid = pid, .parent = second};
  }
  return std::nullopt;
}

}  // namespace

void Sideband::listen(const std::vector<int>& cpus) {
  perf_event_attr attributes{};
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
  attributes.mmap = attributes.mmap2 = 1;
  attributes.comm = attributes.comm_exec = 1;
  attributes.task = 1;
  // Every side-band record wakes us, since a mapped file must be opened before it is deleted.
  attributes.watermark = 1;
  attributes.wakeup_watermark = 1;

  buffers_.clear();
  for (const int cpu : cpus) {
    Fd fd = open_software_event(attributes, cpu);
    if (!fd) continue;
    MemoryMap memory = map_shared(fd.get(), page_bytes() + kBufferBytes, "a perf buffer");
    buffers_.push_back({cpu, std::move(fd), std::move(memory)});
  }
}

// A CPU can go offline and come back between two checks. Its perf event then stays stopped, which
// shows as a time_enabled that no longer advances.
bool Sideband::has_stopped_cpu() {
  // time_enabled may be as coarse as the scheduler's tick, so it is compared over 100 ms or more.
  constexpr Time kShortestCheck = 100 * kMillisecond;
  for (Buffer& buffer : buffers_) {
    const Time elapsed = now() - buffer.checked_at;
    struct {
      std::uint64_t count;
      Time enabled_for;
    } reading{};
    if (elapsed < kShortestCheck ||
        ::read(buffer.fd.get(), &reading, sizeof reading) != sizeof reading)
      continue;
    buffer.checked_at = now();
    if (reading.enabled_for - std::exchange(buffer.enabled_for, reading.enabled_for) < elapsed / 2)
      return true;
  }
  return false;
}

std::vector<int> Sideband::fds() const {
  std::vector<int> all;
  all.reserve(buffers_.size());
  for (const Buffer& buffer : buffers_) all.push_back(buffer.fd.get());
  return all;
}

void Sideband::stay_alert(Time duration) {
  alert_until_ = std::max(alert_until_, now() + duration);
  resting_until_ = 0;
}

int Sideband::output_of(int cpu) const {
  const auto buffer = std::ranges::find(buffers_, cpu, &Buffer::cpu);
  return buffer == buffers_.end() ? -1 : buffer->fd.get();
}

Time Sideband::read(Buffer& buffer) {
  auto& control = *static_cast<perf_event_mmap_page*>(buffer.memory.get());
  const Bytes ring(static_cast<const std::byte*>(buffer.memory.get()) + control.data_offset,
                   kBufferBytes);
  const std::size_t size =
      std::atomic_ref(control.data_head).load(std::memory_order_acquire) - control.data_tail;
  if (size == 0) return kForever;
  const Bytes before_wrap = ring.subspan(control.data_tail % kBufferBytes);
  std::vector<std::byte> bytes(size);
  const std::size_t first = std::min(size, before_wrap.size());
  std::ranges::copy(ring.first(size - first),
                    std::ranges::copy(before_wrap.first(first), bytes.begin()).out);
  std::atomic_ref(control.data_tail).store(control.data_tail + size, std::memory_order_release);

  Time lost_from = kForever;
  for (ByteReader reader(bytes); reader.remaining() > 0;) {
    const auto header = reader.read<perf_event_header>();
    const Bytes body = reader.take(header.size - sizeof header);
    if (header.type == PERF_RECORD_LOST) lost_from = std::min(lost_from, buffer.intact_to);
    if (header.type == PERF_RECORD_THROTTLE) throttles_++;
    buffer.intact_to = ByteReader(body).skip(body.size() - sizeof(Time)).read<Time>();
    if (auto event = parse(header, body, buffer.intact_to)) backlog_.push_back(std::move(*event));
  }
  // perf writes PERF_RECORD_LOST only once there is room, so a nearly full buffer counts as a loss.
  if (size + kLargestRecord >= kBufferBytes) {
    lost_from = std::min(lost_from, std::exchange(buffer.intact_to, now()));
  }
  return lost_from;
}

ProcessEvents Sideband::drain() {
  // Events later than `complete_to` are kept for the next call, as an earlier event that they
  // depend on may still reach the buffer of a CPU that was already read.
  ProcessEvents drained{.events = {}, .complete_to = now()};
  for (Buffer& buffer : buffers_) drained.lost_from = std::min(drained.lost_from, read(buffer));
  drained.throttles = std::exchange(throttles_, 0);
  std::ranges::stable_sort(backlog_, {}, &ProcessEvent::time);
  const auto end = std::ranges::upper_bound(backlog_, drained.complete_to, {}, &ProcessEvent::time);
  drained.events.assign(std::make_move_iterator(backlog_.begin()), std::make_move_iterator(end));
  backlog_.erase(backlog_.begin(), end);
  if (!drained.events.empty() && drained.complete_to > alert_until_) {
    const Time time = drained.complete_to;
    resting_until_ =
        std::clamp(resting_until_, time - std::min(time, kWakeBurst), time) + kWakeInterval;
  }
  return drained;
}

}  // namespace ocs

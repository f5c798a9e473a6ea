#include "daemon/sources/waiting_threads.h"

namespace ocs {

void WaitingThreads::configure(TraceConfig& config) {
  config.programs.insert("list_threads");
  config.reads_memory = true;
}

bool WaitingThreads::on_record(const ocs_header& header, Bytes) {
  const auto counted = counted_at_.find(header.tid);
  return header.type == OCS_RECORD_SAMPLE && counted != counted_at_.end() &&
         header.time > counted->second;
}

std::vector<ocs_thread> list_threads(Host& host) {
  const std::string output = host.iterate("list_threads");
  std::vector<ocs_thread> threads;
  for (ByteReader reader(std::as_bytes(std::span(output))); reader.remaining() != 0;)
    threads.push_back(reader.read<ocs_thread>());
  return threads;
}

std::size_t WaitingThreads::sample(Time from, Time until, const std::set<Pid>& done) {
  std::size_t others = 0;
  // A stack copy is kept with its thread's count of context switches, to detect if the thread ran.
  std::map<Pid, std::pair<std::uint64_t, Walk>> copied;
  const std::vector<ocs_thread> threads = list_threads(host());
  for (const ocs_thread& thread : threads) {
    const ocs_header& header = thread.state.header;
    if (done.contains(header.tid) || counted_at_.contains(header.tid)) continue;
    others++;
    const Time start = std::max<Time>(thread.off_since, from);
    if (thread.on_cpu != 0 || start >= until) continue;
    const auto stack_copy =
        std::make_shared<StackCopy>(StackCopy{header, thread.state.registers, {}});
    trace().unwinder.copy_stack(*stack_copy,
                                std::bind_front(&Host::read_memory, &host(), header.tid));
    on_stack_copied(thread, threads);
    copied[header.tid] = {
        thread.switches,
        {.header = header,
         .as_of = kForever,
         .weight = 1,
         .status = OCS_WALKING,
         .thread_name = std::string(thread.name, strnlen(thread.name, sizeof thread.name)),
         .tokens = {thread.kernel_frames, std::ranges::find(thread.kernel_frames, 0)},
         .stack_copy = stack_copy,
         .value = until - start,
         .series = series_,
         .labels = static_cast<Labels>(thread.cause | labels_)}};
  }
  // The stack copy of a thread that has run meanwhile may be torn, and is dropped.
  for (const ocs_thread& thread : list_threads(host())) {
    auto entry = copied.extract(thread.state.header.tid);
    if (!entry || thread.on_cpu != 0 || thread.switches != entry.mapped().first) continue;
    counted_at_[entry.key()] = entry.mapped().second.header.time;
    trace().unwinder.add(std::move(entry.mapped().second));
    others--;
  }
  return others;
}

}  // namespace ocs

#include "daemon/sources/waiting_threads.h"

#include "daemon/runtime/runtime.h"

namespace ocs {

std::size_t WaitingThreads::sample(Time from, Time until, const std::set<Pid>& done) {
  std::size_t others = 0;
  std::map<Pid, std::pair<std::uint64_t, Walk>> copied;  // Each has the thread's count of switches.
  for (const ocs_thread& thread : sampler_.list_threads()) {
    const ocs_header& header = thread.state.header;
    if (done.contains(header.tid) || counted_at_.contains(header.tid)) continue;
    others++;
    const Time start = std::max<Time>(thread.off_since, from);
    if (thread.on_cpu != 0 || start >= until) continue;
    const auto stack_copy =
        std::make_shared<StackCopy>(StackCopy{header, thread.state.registers, {}});
    pipeline_.unwinder.copy_stack(*stack_copy, std::bind_front(read_memory, header.tid));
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
         .series = SeriesId::kWait,
         .labels = static_cast<Labels>(thread.cause)}};
  }
  // The copy of a thread that has run meanwhile may be torn.
  for (const ocs_thread& thread : sampler_.list_threads()) {
    auto entry = copied.extract(thread.state.header.tid);
    if (!entry || thread.on_cpu != 0 || thread.switches != entry.mapped().first) continue;
    counted_at_[entry.key()] = entry.mapped().second.header.time;
    pipeline_.unwinder.add(std::move(entry.mapped().second));
    others--;
  }
  return others;
}

}  // namespace ocs

#include "daemon/pipeline/pipeline.h"

#include "symbolizer/base/text.h"

namespace ocs {

void Pipeline::add(Bytes record, const std::function<void(const Walk&)>& observe) {
  const auto header = ByteReader(record).read<ocs_header>();
  if (header.type == OCS_RECORD_EXIT) add_exit(ByteReader(record).read<ocs_exit>());
  if (header.type == OCS_RECORD_EXEC)
    processes.note_exec(header, as_text(ByteReader(record).skip(sizeof header).take(header.size)));
  auto walk = assembler_.add(record);
  if (!walk) return;
  // The kernel ignores mappings that were published in the middle of a fork or an exec, and those
  // read from /proc hold only from then on. Publishing again mends both.
  if (walk->status == OCS_TABLE_PENDING || walk->status == OCS_UNKNOWN_CODE)
    processes.republish(header.pid);
  if (observe) observe(*walk);
  unwinder.add(std::move(*walk));
}

void Pipeline::add_exit(const ocs_exit& exit) {
  Process& process = processes.find_followed(exit.header.pid, exit.header.time);
  process.recorded->end = process.last_active = exit.header.time;
  process.recorded->note_owner(exit.header.owner);
  process.recorded->cpu_ns = exit.cpu_ns;
  process.recorded->wait_status = static_cast<int>(exit.wait_status);
  undecided_exits_.push_back(exit.header);
  retry_exits();
}

// A run that was too short to be sampled is still listed, once it is known to be wanted.
void Pipeline::retry_exits() {
  std::erase_if(undecided_exits_, [&](const ocs_header& exit) {
    Process* process = processes.find(exit.pid, exit.time);
    const auto selection =
        process == nullptr ? Processes::Selection::kIgnored : processes.select(*process, exit.time);
    if (selection == Processes::Selection::kWanted && exit.time >= start)
      aggregator.list(process->recorded);
    return selection != Processes::Selection::kUndecided;
  });
}

void Pipeline::retry() {
  processes.republish_waiting();
  processes.publish();
  unwinder.retry();
  retry_exits();
}

void Pipeline::forget_old() {
  // A record can be on its way for this long, and an exited process can still be sampled.
  constexpr Time kGrace = 500 * kMillisecond;
  assembler_.forget_before(processes.known_to() - kGrace);
  processes.forget_before(std::min(processes.known_to(), unwinder.oldest()) - kGrace);
}

}  // namespace ocs

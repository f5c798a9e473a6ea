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
  // The BPF walker ignores a list of mappings that was published during a fork or an exec, and a
  // list read from /proc is valid only from then on. Publishing the list again fixes both cases.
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

// Lists the exited processes in the batch, even those with no sample, once the filters select them.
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
  // State is kept for kGrace longer, as a record can arrive late, and a process can still be
  // sampled after its exit record.
  constexpr Time kGrace = 500 * kMillisecond;
  assembler_.forget_before(processes.known_to() - kGrace);
  processes.forget_before(std::min(processes.known_to(), unwinder.oldest()) - kGrace);
}

}  // namespace ocs

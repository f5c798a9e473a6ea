#include "daemon/sources/lock_holders.h"

#include <linux/futex.h>

#include "daemon/sources/find_runtime.h"
#include "symbolizer/ocaml/thread_state.h"

namespace ocs {
namespace {

// The start of glibc's pthread_mutex_t, which is part of its ABI.
struct PthreadMutex {
  std::uint32_t lock;  // The futex is kContended while threads may be waiting.
  std::uint32_t count;
  std::uint32_t owner;
  std::uint32_t users;
  std::uint32_t kind;

  static constexpr std::uint32_t kContended = 2;
  // The four plain kinds, with the flags for lock elision. Shared and robust mutexes have others.
  static constexpr std::uint32_t kPlainKinds = 3 | 256 | 512;

  [[nodiscard]] bool is_held() const {
    return lock == kContended && owner != 0 && users != 0 && (kind & ~kPlainKinds) == 0;
  }
};

Address futex_of(const ocs_thread& thread) {
  return thread.on_cpu == 0 && thread.cause == OCS_WAIT_FUTEX
             ? thread.state.registers.general[OCS_FIRST_ARGUMENT]
             : 0;
}

bool is_sibling(const ocs_thread& a, const ocs_thread& b) {
  return a.state.header.pid == b.state.header.pid;
}

// Returns the other thread of the process whose C stack has `address`.
std::optional<LockHolder> find_by_stack(const ocs_thread& waiter, std::span<const ocs_thread> all,
                                        Address address) {
  const ocs_thread* nearest = nullptr;
  for (const ocs_thread& thread : all) {
    if (is_sibling(thread, waiter) && address != 0 && thread.stack_top >= address &&
        (nearest == nullptr || thread.stack_top < nearest->stack_top))
      nearest = &thread;
  }
  if (nearest == nullptr || nearest == &waiter) return std::nullopt;
  // A thread in a system call has its stack pointer below all that is on its stack. One that does
  // not is only the neighbour of a thread that has ended.
  const ocs_registers& registers = nearest->state.registers;
  if (futex_of(*nearest) != 0 && registers.general[OCS_SP] > address) return std::nullopt;
  return LockHolder{nearest->state.header.tid};
}

}  // namespace

std::optional<LockHolder> LockHolders::read_mutex(const ocs_thread& waiter,
                                                  std::span<const ocs_thread> all) const {
  const Pid tid = waiter.state.header.tid;
  const auto operation = waiter.state.registers.general[OCS_SECOND_ARGUMENT];
  PthreadMutex mutex{};
  if (static_cast<std::uint32_t>(operation) != FUTEX_WAIT_PRIVATE ||
      !host().read_memory(tid, futex_of(waiter), std::as_writable_bytes(std::span(&mutex, 1))) ||
      !mutex.is_held())
    return std::nullopt;
  for (const ocs_thread& thread : all) {
    if (is_sibling(thread, waiter) && thread.own_tid == mutex.owner)
      return LockHolder{thread.state.header.tid};
  }
  using enum LockHolder::State;
  return LockHolder{mutex.owner, waiter.own_tid == tid ? kEnded : kEndedInNamespace};
}

LockHolders::Reading LockHolders::read(const ocs_thread& thread,
                                       std::span<const ocs_thread> all) const {
  const ocs_header& header = thread.state.header;
  const Address futex = futex_of(thread);
  Reading reading{{header.tid}, thread.switches};
  reading.thread.is_awake = thread.on_cpu != 0 || thread.cause == OCS_WAIT_CPU;
  if (futex != 0) reading.thread.mutex = read_mutex(thread, all);
  const auto runtime = find_known_runtime(
      trace().processes.find_followed(header.pid, header.time).space.at(header.time));
  const auto domain =
      runtime ? read_thread_domain(std::bind_front(&Host::read_memory, &host(), header.tid),
                                   *runtime, thread.thread_locals)
              : std::nullopt;
  if (!domain) return reading;
  reading.thread.domain = domain->id;
  reading.thread.is_on_domain_lock = domain->record.contains(futex);
  if (futex != 0) reading.thread.runtime_lock = find_by_stack(thread, all, domain->holder_stack);
  return reading;
}

std::vector<ThreadReading> LockHolders::finish() {
  std::map<Pid, Reading> second_readings;
  const std::vector<ocs_thread> threads = list_threads(host());
  for (const ocs_thread& thread : threads)
    second_readings[thread.state.header.tid] = read(thread, threads);
  // The threads that have been blocked from before their first reading until after their second.
  std::set<Pid> unmoved;
  for (const ocs_thread& thread : list_threads(host())) {
    const auto first = first_readings_.find(thread.state.header.tid);
    if (first != first_readings_.end() && first->second.switches == thread.switches &&
        futex_of(thread) != 0)
      unmoved.insert(first->first);
  }

  std::vector<ThreadReading> readings;
  for (const auto& [tid, second] : second_readings) {
    if (!is_counted(tid)) {
      readings.push_back(
          {.tid = tid, .domain = second.thread.domain, .is_awake = second.thread.is_awake});
      continue;
    }
    ThreadReading& reading = readings.emplace_back(first_readings_.at(tid).thread);
    reading.is_awake = second.thread.is_awake;
    if (auto& holder = reading.mutex) {
      holder->is_confirmed = unmoved.contains(tid) && holder == second.thread.mutex;
      // A holder that started after the threads were listed would pass for one that has ended.
      if (!holder->is_confirmed && holder->state != LockHolder::State::kAlive) holder.reset();
    }
    if (auto& holder = reading.runtime_lock) {
      holder->is_confirmed = unmoved.contains(tid) && holder == second.thread.runtime_lock;
    }
  }
  return readings;
}

}  // namespace ocs

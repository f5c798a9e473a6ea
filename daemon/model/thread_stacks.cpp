#include "daemon/model/thread_stacks.h"

#include <set>

#include "daemon/model/thread_roles.h"
#include "symbolizer/ocaml/runtime_functions.h"

namespace ocs {
namespace {

// Returns whether `test` holds for the name of a C function under the innermost OCaml frame.
bool is_under(const Profile& profile, const ThreadStack& thread, bool (*test)(std::string_view)) {
  for (auto id = thread.frames.rbegin();
       id != thread.frames.rend() && profile.frames[*id].category != Category::kOCaml; ++id) {
    if (test(profile.functions[profile.frames[*id].function].name)) return true;
  }
  return false;
}

bool has_ocaml(const Profile& profile, const ThreadStack& thread) {
  return std::ranges::any_of(
      thread.frames, [&](FrameId id) { return profile.frames[id].category == Category::kOCaml; });
}

// A wait on a condition ends by locking its mutex again. Other locks have other data at the futex.
bool locks_mutex(std::string_view symbol) {
  return symbol.find("pthread_mutex_lock") != std::string_view::npos ||
         symbol.find("pthread_cond_") != std::string_view::npos;
}

void apply_reading(const Profile& profile, const ThreadReading& reading, ThreadStack& thread) {
  thread.domain = reading.domain;
  // A stripped program has no name for the backup thread's function.
  if (!has_ocaml(profile, thread) && reading.is_on_domain_lock && thread.wait == Category::kMutex) {
    thread.name = kBackupThread;
    thread.wait = Category::kIdle;
  } else if (thread.wait == Category::kRuntimeLock) {
    // With no Thread library, the runtime lock is the domain's mutex, which the backup thread
    // takes.
    thread.holder = reading.is_on_domain_lock ? reading.mutex : reading.runtime_lock;
    thread.lock = "the runtime lock";
  } else if (thread.wait == Category::kMutex && is_under(profile, thread, locks_mutex)) {
    thread.holder = reading.mutex;
    thread.lock = is_under(profile, thread, ocaml::locks_channel) ? "the channel" : "the mutex";
  }
}

// A runtime lock that is free still shows its last holder. One of its waiters has then been woken,
// and can wait long for a CPU. So a sleeping holder counts only if no such thread is awake.
void drop_stale_holders(const Profile& profile, std::map<Pid, ThreadReading> readings,
                        std::span<ThreadStack> threads) {
  for (const ThreadStack& thread : threads) {
    if (!has_ocaml(profile, thread) && !is_under(profile, thread, ocaml::takes_runtime_lock))
      readings[thread.tid].is_awake = false;
  }
  std::set<std::optional<std::uint32_t>> awake_domains;
  for (const auto& [tid, reading] : readings) {
    if (reading.is_awake) awake_domains.insert(reading.domain);
  }
  for (ThreadStack& thread : threads) {
    if (thread.wait == Category::kRuntimeLock && thread.holder &&
        awake_domains.contains(thread.domain) && !readings[thread.holder->tid].is_awake)
      thread.holder.reset();
  }
}

}  // namespace

std::vector<ThreadStack> threads_of(const Profile& profile, Pid pid,
                                    std::span<const ThreadReading> readings) {
  std::map<Pid, ThreadReading> by_thread;
  for (const ThreadReading& reading : readings) by_thread[reading.tid] = reading;
  std::vector<ThreadStack> threads;
  for (const Track& track : profile.tracks) {
    // A thread may have had a tick just before its wait, but its reading is of the wait.
    const std::vector<Sample>& samples =
        track.series[track.series[SeriesId::kWait].empty() ? SeriesId::kCpu : SeriesId::kWait];
    if (track.pid != std::to_string(pid) || samples.empty()) continue;
    ThreadStack& thread = threads.emplace_back(
        ThreadStack{.tid = static_cast<Pid>(std::stoul(track.tid)),
                    .name = track.main ? track.name : track.name.substr(0, track.name.rfind(' ')),
                    .frames = profile.stacks.path(samples.front().stack)});
    if (const Category last = profile.frames[thread.frames.back()].category; is_wait(last)) {
      thread.wait = last;
      thread.frames.pop_back();
    }
    if (thread.name == kUnnumberedDomain) thread.name = kDomainThread;
    apply_reading(profile, by_thread[thread.tid], thread);
  }
  drop_stale_holders(profile, std::move(by_thread), threads);
  return threads;
}

std::vector<std::vector<const ThreadStack*>> find_deadlocks(std::span<const ThreadStack> threads) {
  std::map<Pid, const ThreadStack*> waiting;
  for (const ThreadStack& thread : threads) {
    if (thread.holder && thread.holder->is_confirmed &&
        thread.holder->state == LockHolder::State::kAlive)
      waiting[thread.tid] = &thread;
  }
  // Each thread waits for one other, so a path either ends or runs into one cycle.
  std::vector<std::vector<const ThreadStack*>> cycles;
  while (!waiting.empty()) {
    std::vector<const ThreadStack*> path;
    Pid next = waiting.begin()->first;
    while (const auto entry = waiting.extract(next))
      next = path.emplace_back(entry.mapped())->holder.value_or(LockHolder()).tid;
    path.erase(path.begin(), std::ranges::find(path, next, &ThreadStack::tid));
    std::rotate(path.begin(), std::ranges::min_element(path, {}, &ThreadStack::tid), path.end());
    if (!path.empty()) cycles.push_back(std::move(path));
  }
  return cycles;
}

}  // namespace ocs

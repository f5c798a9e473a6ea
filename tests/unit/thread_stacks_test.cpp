#include "daemon/model/thread_stacks.h"

#include "tests/unit/catch.h"

namespace ocs {
namespace {

void add_waiting_thread(Profile& profile, Pid tid, const std::vector<std::string>& functions,
                        Category wait) {
  StackId stack = kNone<StackId>;
  const auto push = [&](const std::string& name, Category category) {
    stack =
        profile.stacks.intern(stack, profile.frames.add({profile.functions.add({name}), category}));
  };
  for (const std::string& name : functions)
    push(name, name.starts_with("Main.") ? Category::kOCaml : Category::kC);
  push("[wait]", wait);
  Track& track = profile.tracks.emplace_back();
  track.pid = "1";
  track.tid = std::to_string(tid);
  track.series[SeriesId::kWait].push_back({1, 1, stack});
}

// Thread 1 last ran OCaml code, and waits for a mutex of thread 2's, which waits for the runtime
// lock. Thread 3 has been woken, and has no CPU yet.
std::size_t count_deadlocks(const std::vector<std::string>& woken, std::uint32_t its_domain) {
  Profile profile;
  add_waiting_thread(profile, 1, {"Main.a", "pthread_mutex_lock"}, Category::kMutex);
  add_waiting_thread(profile, 2, {"Main.b", "st_masterlock_acquire"}, Category::kRuntimeLock);
  add_waiting_thread(profile, 3, woken, Category::kNoFreeCpu);
  const auto confirmed = [](Pid tid) { return LockHolder{tid, LockHolder::State::kAlive, true}; };
  const std::vector<ThreadReading> readings = {
      {.tid = 1, .domain = 0, .mutex = confirmed(2)},
      {.tid = 2, .domain = 0, .runtime_lock = confirmed(1)},
      {.tid = 3, .domain = its_domain, .is_awake = true}};
  const std::vector<ThreadStack> threads = threads_of(profile, 1, readings);
  return find_deadlocks(threads).size();
}

TEST_CASE("a runtime lock that is on its way to a woken thread closes no deadlock") {
  CHECK(count_deadlocks({"Main.c", "st_masterlock_acquire"}, 0) == 0);
  CHECK(count_deadlocks({"caml_thread_start", "st_masterlock_acquire"}, 0) == 0);
}

TEST_CASE("a thread that cannot take the runtime lock hides no deadlock") {
  CHECK(count_deadlocks({"caml_thread_tick", "select"}, 0) == 1);
  CHECK(count_deadlocks({"Main.c"}, 1) == 1);
}

}  // namespace
}  // namespace ocs

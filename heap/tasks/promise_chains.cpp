#include "heap/tasks/promise_chains.h"

#include <map>
#include <set>

#include "symbolizer/ocaml/libraries.h"

namespace ocs::heap {
namespace {

// A loop through Lwt.catch lengthens its chain for ever.
constexpr std::size_t kMaxTaskSteps = 1000;
constexpr std::string_view kUnknownEvent = "a call of Lwt.wakeup";

using Events = std::set<std::string_view>;

class ChainFinder {
 public:
  ChainFinder(const Program& program, std::span<const PendingPromise> promises)
      : program_(program), promises_(promises), is_claimed_(promises.size()) {}

  std::vector<TaskGroup> find() {
    for (const std::size_t leaf : find_leaves()) {
      if (!join_race(leaf)) claim_from({leaf, 0, {}, {event_of(leaf)}});
    }
    std::map<std::pair<std::vector<Address>, Events>, std::uint64_t> counts;
    // A promise with several callbacks starts more tasks, so the list grows meanwhile.
    for (std::size_t i = 0; i < tasks_.size(); i++) {
      Task task = follow(std::move(tasks_[i]));
      if (task.events.size() > 1) task.events.erase(kUnknownEvent);
      counts[{std::move(task.functions), std::move(task.events)}]++;
    }
    std::vector<TaskGroup> groups;
    for (const auto& [key, count] : counts) {
      const auto& [functions, events] = key;
      TaskGroup& group =
          groups.emplace_back(TaskGroup{"promise", count, {}, {events.begin(), events.end()}});
      for (auto each = functions.rbegin(); each != functions.rend(); ++each)
        group.frames.push_back(frame_of(*each));
    }
    return groups;
  }

 private:
  // A task that has come as far as one of a promise's callbacks.
  struct Task {
    std::size_t promise;
    std::size_t callback;
    std::vector<Address> functions;  // The innermost function is first. 0 stands for a cut.
    Events events;
  };

  const SourceFrame& frame_of(Address function) {
    const auto [entry, added] = frames_.try_emplace(function);
    if (added)
      entry->second =
          function == 0 ? SourceFrame{"[chain cut: too long]"} : program_.awaiter_at(function);
    return entry->second;
  }
  bool is_own(Address function) { return ocaml::is_programs_own(frame_of(function).function); }

  // Visits the first callback of each promise on the way out, until `visit` returns false.
  void walk_out(std::size_t promise, const auto& visit) const {
    for (std::size_t steps = 0; steps < kMaxTaskSteps && !promises_[promise].callbacks.empty() &&
                                visit(promises_[promise].callbacks[0]);
         steps++)
      promise = promises_[promise].callbacks[0].next;
  }

  // Returns the promises that await no other, with those that have more of the program's functions
  // first. A promise with no callback at all holds nothing up, and is left out.
  std::vector<std::size_t> find_leaves() {
    std::vector<bool> is_inner(promises_.size());
    for (const PendingPromise& promise : promises_) {
      for (const auto& callback : promise.callbacks) is_inner[callback.next] = true;
    }
    std::multimap<std::pair<std::size_t, std::size_t>, std::size_t, std::greater<>> by_length;
    for (std::size_t i = 0; i < promises_.size(); i++) {
      if (is_inner[i] || !promises_[i].is_awaited) continue;
      std::pair<std::size_t, std::size_t> length;
      walk_out(i, [&](const PendingPromise::Callback& callback) {
        length.first += is_own(callback.function) ? 1U : 0U;
        return ++length.second != 0;
      });
      by_length.emplace(length, i);
    }
    std::vector<std::size_t> leaves;
    for (const auto& [length, leaf] : by_length) leaves.push_back(leaf);
    return leaves;
  }

  // The function that would cancel a request, or the first that awaits it, is of the library that
  // has made it.
  std::string_view event_of(std::size_t leaf) {
    const PendingPromise& promise = promises_[leaf];
    std::string_view event = promise.event;
    if (event.empty() && promise.canceller != 0)
      event = ocaml::event_awaited_in(frame_of(promise.canceller).function);
    if (event.empty() && !promise.callbacks.empty())
      event = ocaml::event_awaited_in(frame_of(promise.callbacks[0].function).function);
    return event.empty() ? kUnknownEvent : event;
  }

  // A timeout, for example, is no task of its own, but one more event that can end another's wait.
  // Returns whether `leaf` leads into such a race before it meets a function of the program's.
  bool join_race(std::size_t leaf) {
    bool joins = false;
    walk_out(leaf, [&](const PendingPromise::Callback& callback) {
      if (is_own(callback.function)) return false;
      joins = callback.is_race && is_claimed_[callback.next];
      if (joins) rivals_[callback.next].insert(event_of(leaf));
      return !joins;
    });
    return joins;
  }

  void claim_from(Task task) {
    walk_out(task.promise, [&](const PendingPromise::Callback& callback) {
      const bool was_claimed = is_claimed_[callback.next];
      is_claimed_[callback.next] = true;
      return !was_claimed;
    });
    tasks_.push_back(std::move(task));
  }

  Task follow(Task task) {
    for (std::size_t steps = 0; task.callback < promises_[task.promise].callbacks.size(); steps++) {
      const auto& callbacks = promises_[task.promise].callbacks;
      if (steps == kMaxTaskSteps) {
        task.functions.push_back(0);
        break;
      }
      if (callbacks.size() > 1 && forks_.insert(task.promise).second) {
        for (std::size_t other = 1; other < callbacks.size(); other++)
          tasks_.push_back({task.promise, other, task.functions, task.events});
      }
      const auto [function, next, is_race] = callbacks[std::exchange(task.callback, 0)];
      if (!ocaml::is_lwt_plumbing(frame_of(function).function)) task.functions.push_back(function);
      if (const auto rivals = rivals_.find(task.promise = next); rivals != rivals_.end())
        task.events.insert(rivals->second.begin(), rivals->second.end());
    }
    return task;
  }

  const Program& program_;
  std::span<const PendingPromise> promises_;
  std::vector<bool> is_claimed_;          // Whether a task passes through each promise.
  std::map<std::size_t, Events> rivals_;  // The other events of the race that resolves a promise.
  std::set<std::size_t> forks_;  // The promises whose other callbacks have been given tasks.
  std::vector<Task> tasks_;
  std::unordered_map<Address, SourceFrame> frames_;
};

}  // namespace

std::vector<TaskGroup> group_promise_chains(const Program& program,
                                            std::span<const PendingPromise> promises) {
  return ChainFinder(program, promises).find();
}

}  // namespace ocs::heap

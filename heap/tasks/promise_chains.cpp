// Pending promises form a graph, whose edges are callbacks. A task starts at each callback of a
// promise that awaits no other, and at each further callback of any promise. From there it follows
// first callbacks outwards, so there are as many tasks as places where the program waits.
#include "heap/tasks/promise_chains.h"

#include <map>
#include <set>

#include "symbolizer/ocaml/libraries.h"

namespace ocs::heap {
namespace {

// A loop through Lwt.catch lengthens its chain for ever.
constexpr std::size_t kMaxTaskSteps = 1000;
constexpr std::string_view kUnknownEvent = "a call of Lwt.wakeup";
constexpr std::string_view kCycleEvent = "a cycle of promises that await each other";

using Events = std::set<std::string_view>;
using Callback = PendingPromise::Callback;

// Interns lists of awaiters as a prefix tree, as many tasks share their innermost ones.
class Chains {
 public:
  using Id = std::size_t;
  static constexpr Id kEmpty = 0;
  static constexpr Address kCut = 0;

  Id extend(Id inner, Address function) {
    if (nodes_[inner].length > kMaxTaskSteps) return inner;
    if (nodes_[inner].length == kMaxTaskSteps) function = kCut;
    const auto [entry, added] = ids_.try_emplace({inner, function}, nodes_.size());
    if (added) nodes_.push_back({inner, function, nodes_[inner].length + 1});
    return entry->second;
  }

  [[nodiscard]] std::vector<Address> outermost_first(Id id) const {
    std::vector<Address> functions;
    for (; id != kEmpty; id = nodes_[id].inner) functions.push_back(nodes_[id].function);
    return functions;
  }

 private:
  struct Node {
    Id inner = kEmpty;
    Address function = 0;
    std::size_t length = 0;
  };

  std::vector<Node> nodes_ = {{}};
  std::map<std::pair<Id, Address>, Id> ids_;
};

class ChainFinder {
 public:
  ChainFinder(const Program& program, std::span<const PendingPromise> promises)
      : program_(program), promises_(promises), nodes_(promises.size()) {}

  std::vector<TaskGroup> find() {
    trace_origins();
    std::vector<Start> starts = find_starts();
    std::erase_if(starts, [&](const Start& start) { return !claim(start); });
    std::map<std::pair<Chains::Id, Events>, std::uint64_t> counts;
    for (const Start& start : starts) counts[follow(start)]++;
    std::vector<TaskGroup> groups;
    for (const auto& [key, count] : counts) {
      const auto& [chain, events] = key;
      TaskGroup& group =
          groups.emplace_back(TaskGroup{"promise", count, {}, {events.begin(), events.end()}});
      for (const Address function : chains_.outermost_first(chain))
        group.frames.push_back(frame_of(function));
    }
    return groups;
  }

 private:
  // What has been found out about a promise.
  struct Node {
    std::optional<std::size_t> awaited;  // One of the promises that this one awaits.
    // The event and the awaiters that lead to the promise. `event` is empty until they are known.
    std::string_view event;
    Chains::Id chain = Chains::kEmpty;
    bool is_origin = false;
    bool is_claimed = false;  // A task starts at the promise or passes through it.
    std::size_t last_walk = 0;
  };

  struct Start {
    std::size_t promise;
    std::size_t callback;
    // The task's awaiters that are the program's own, those that are not Lwt's, and all of them.
    std::size_t own = 0;
    std::size_t outside_lwt = 0;
    std::size_t length = 0;
  };

  const SourceFrame& frame_of(Address function) {
    const auto [entry, added] = frames_.try_emplace(function);
    if (added)
      entry->second = function == Chains::kCut ? SourceFrame{"[chain cut: too long]"}
                                               : program_.awaiter_at(function);
    return entry->second;
  }
  const std::string& name_of(const Callback& callback) {
    return frame_of(callback.function).function;
  }
  Chains::Id extend(Chains::Id chain, const Callback& callback) {
    return ocaml::is_lwt_plumbing(name_of(callback)) ? chain
                                                     : chains_.extend(chain, callback.function);
  }

  // Visits a task's callbacks, until `visit` returns false or they run into a cycle. Returns
  // whether they were too many.
  bool walk_out(const Start& start, const auto& visit) {
    walks_++;
    std::size_t promise = start.promise;
    for (std::size_t steps = 0, index = start.callback;
         index < promises_[promise].callbacks.size() &&
         std::exchange(nodes_[promise].last_walk, walks_) != walks_;
         index = 0) {
      if (steps++ == kMaxTaskSteps) return true;
      const Callback& callback = promises_[promise].callbacks[index];
      if (!visit(callback)) break;
      promise = callback.next;
    }
    return false;
  }

  // The function that would cancel a request, or the first that awaits it, is of the library that
  // has made it.
  std::string_view event_of(const PendingPromise& promise) {
    std::string_view event = promise.event;
    if (event.empty() && promise.canceller != 0)
      event = ocaml::event_awaited_in(frame_of(promise.canceller).function);
    for (const Callback& callback : promise.callbacks) {
      if (event.empty()) event = ocaml::event_awaited_in(name_of(callback));
      const std::vector<Callback>& outer = promises_[callback.next].callbacks;
      if (event.empty() && !outer.empty())
        event = ocaml::event_awaited_through(name_of(callback), name_of(outer[0]));
    }
    return event.empty() ? kUnknownEvent : event;
  }

  void spread_from(std::size_t origin, std::string_view event) {
    nodes_[origin].is_origin = true;
    nodes_[origin].event = event;
    for (std::vector<std::size_t> reached = {origin}; !reached.empty();) {
      const std::size_t promise = reached.back();
      reached.pop_back();
      for (const Callback& callback : promises_[promise].callbacks) {
        if (!nodes_[callback.next].event.empty()) continue;
        nodes_[callback.next].event = event;
        nodes_[callback.next].chain = extend(nodes_[promise].chain, callback);
        reached.push_back(callback.next);
      }
    }
  }

  // An origin is a promise that awaits no other, or one in a cycle that no such promise leads to.
  // A promise with no callback at all holds nothing up, and is left out.
  void trace_origins() {
    for (std::size_t i = 0; i < promises_.size(); i++) {
      for (const Callback& callback : promises_[i].callbacks) nodes_[callback.next].awaited = i;
    }
    for (std::size_t i = 0; i < promises_.size(); i++) {
      if (!nodes_[i].awaited && promises_[i].is_awaited) spread_from(i, event_of(promises_[i]));
    }
    for (std::size_t i = 0; i < promises_.size(); i++) {
      if (!nodes_[i].awaited || !nodes_[i].event.empty()) continue;
      std::size_t inner = i;
      for (walks_++; std::exchange(nodes_[inner].last_walk, walks_) != walks_;)
        inner = nodes_[inner].awaited.value_or(inner);
      spread_from(inner, kCycleEvent);
    }
  }

  // Returns the starts, with those that say most about the program first.
  std::vector<Start> find_starts() {
    std::vector<Start> starts;
    for (std::size_t i = 0; i < promises_.size(); i++) {
      if (nodes_[i].is_origin) starts.push_back({i, 0});
      for (std::size_t other = 1; other < promises_[i].callbacks.size(); other++)
        starts.push_back({i, other});
    }
    for (Start& start : starts) {
      walk_out(start, [&](const Callback& callback) {
        start.own += ocaml::is_programs_own(name_of(callback)) ? 1U : 0U;
        start.outside_lwt += ocaml::is_in_lwt(name_of(callback)) ? 0U : 1U;
        return ++start.length != 0;
      });
    }
    std::ranges::stable_sort(starts, std::greater{}, [](const Start& each) {
      return std::tuple(each.own, each.outside_lwt, each.length);
    });
    return starts;
  }

  // Returns whether a start is a task of its own. Lwt's bookkeeping beside another task is not. Nor
  // is a timeout or the like, which only races another task: it is one more event of that task's.
  bool claim(const Start& start) {
    if (start.outside_lwt == 0 && nodes_[start.promise].is_claimed) return false;
    bool is_rival = false;
    walk_out(start, [&](const Callback& callback) {
      if (ocaml::is_programs_own(name_of(callback))) return false;
      is_rival = callback.is_race && nodes_[callback.next].is_claimed;
      if (is_rival) rivals_[callback.next].insert(nodes_[start.promise].event);
      return !is_rival;
    });
    if (is_rival) return false;
    nodes_[start.promise].is_claimed = true;
    walk_out(start, [&](const Callback& callback) {
      return !std::exchange(nodes_[callback.next].is_claimed, true);
    });
    return true;
  }

  std::pair<Chains::Id, Events> follow(const Start& start) {
    Chains::Id chain = nodes_[start.promise].chain;
    Events events = {nodes_[start.promise].event};
    const bool is_cut = walk_out(start, [&](const Callback& callback) {
      chain = extend(chain, callback);
      if (const auto rivals = rivals_.find(callback.next); rivals != rivals_.end())
        events.insert(rivals->second.begin(), rivals->second.end());
      return true;
    });
    if (events.size() > 1) events.erase(kUnknownEvent);
    return {is_cut ? chains_.extend(chain, Chains::kCut) : chain, std::move(events)};
  }

  const Program& program_;
  std::span<const PendingPromise> promises_;
  std::vector<Node> nodes_;
  std::size_t walks_ = 0;
  Chains chains_;
  std::map<std::size_t, Events> rivals_;  // The other events of the race that resolves a promise.
  std::unordered_map<Address, SourceFrame> frames_;
};

}  // namespace

std::vector<TaskGroup> group_promise_chains(const Program& program,
                                            std::span<const PendingPromise> promises) {
  return ChainFinder(program, promises).find();
}

}  // namespace ocs::heap

// The timers and hardware breakpoints that a LiveHost holds open. Host describes the methods.
#pragma once

#include "daemon/host/host.h"
#include "symbolizer/base/fd.h"

namespace ocs {

class PerfEvents {
 public:
  [[nodiscard]] std::optional<EventId> open(const CpuEvent& event);
  [[nodiscard]] EventId open_breakpoint(Pid thread, BreakpointKind kind, Address address);
  // Returns the CPU of an event, or nothing for a breakpoint.
  [[nodiscard]] std::optional<int> cpu_of(EventId id) const { return events_.at(id).cpu; }
  // Attaches a BPF program to an event, and redirects its perf records to `output`, if not -1.
  void attach(EventId id, int program, int output) const;
  void enable(EventId id, bool on) const;
  [[nodiscard]] bool move_watchpoint(EventId id, Address address) const;
  void close(EventId id) { events_.erase(id); }
  [[nodiscard]] Time measure_trap();

 private:
  struct Event {
    Fd fd;
    std::optional<int> cpu{};
  };

  EventId keep(Event event);

  std::map<EventId, Event> events_;  // An event's id is its file descriptor.
};

}  // namespace ocs

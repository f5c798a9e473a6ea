// Owns a perf event that a Host has opened.
#pragma once

#include <memory>

#include "daemon/host/host.h"

namespace ocs {

class PerfEvent {
 public:
  PerfEvent(Host& host, EventId id) : host_(&host, Close{id}) {}

  // Opens a disabled hardware breakpoint that runs a BPF program. The thread gets no signal, its
  // memory is not changed, and the kernel frees the debug register even if ocsampled is killed.
  [[nodiscard]] static PerfEvent breakpoint(Host& host, Pid thread, BreakpointKind kind,
                                            Address address, const std::string& program) {
    PerfEvent event(host, host.open_breakpoint(thread, kind, address));
    event.attach(program);
    return event;
  }

  [[nodiscard]] EventId id() const { return host_.get_deleter().id; }
  void attach(const std::string& program) const { host_->attach(id(), program); }
  // Enabling or disabling an event interrupts its CPU, so a call that changes nothing is skipped.
  void enable(bool on) {
    if (std::exchange(on_, on) != on) host_->enable(id(), on);
  }
  // Moves a watchpoint, and enables it.
  void move(Address address) { on_ = host_->move_watchpoint(id(), address); }

 private:
  struct Close {
    EventId id;
    void operator()(Host* host) const { host->close_event(id); }
  };

  std::unique_ptr<Host, Close> host_;
  bool on_ = false;
};

}  // namespace ocs

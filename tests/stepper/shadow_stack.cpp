#include "tests/stepper/shadow_stack.h"

#include <algorithm>
#include <utility>

namespace ocs::stepper {

void ShadowStack::raise(std::uint64_t handler) {
  while (frames_.size() > 1 && frames_.back().handlers.empty()) frames_.pop_back();
  auto& handlers = frames_.back().handlers;
  if (handlers.empty() || handlers.back() != handler)
    throw Error("a raise that the shadow stack cannot explain");
  handlers.pop_back();
  landing_ = handler;
}

// Pops the C frames since the last call from OCaml, which OCaml 5 discards when C code raises.
void ShadowStack::leave_c_stack(std::uint64_t sp) {
  while (frames_.back().slot - sp < 1 << 20) frames_.pop_back();
}

void ShadowStack::switch_fiber(std::uint64_t from, std::uint64_t to, const Tracee& tracee) {
  if (from == to) return;
  if (!suspended_.contains(to)) {
    const auto start = std::find_if(frames_.rbegin(), frames_.rend(),
                                    [](const Frame& f) { return f.starts_fiber; });
    suspended_[from].assign(std::prev(start.base()), frames_.end());
    frames_.erase(std::prev(start.base()), frames_.end());
    fiber_handler_ = std::exchange(frames_.back().handlers, {});
    return;
  }
  const std::size_t base = frames_.size();
  for (std::uint64_t fiber = to; suspended_.contains(fiber);
       fiber = tracee.word(tracee.word(fiber + 16) + 24)) {
    const auto resumed = suspended_.extract(fiber);
    frames_.insert(frames_.begin() + static_cast<std::ptrdiff_t>(base), resumed.mapped().begin(),
                   resumed.mapped().end());
  }
  for (std::size_t i = base; i < frames_.size(); i++) {
    if (frames_[i].starts_fiber) frames_[i - 1].handlers = fiber_handler_;
  }
}

void ShadowStack::enter_signal_handler(std::uint64_t interrupted_pc, const Tracee& tracee) {
  const std::uint64_t sp = tracee.registers().general[OCS_SP];
  frames_.push_back({interrupted_pc + 1, sp});
  frames_.push_back({return_address_at_entry(tracee), sp});
}

std::vector<std::uint64_t> ShadowStack::callers() const {
  std::vector<std::uint64_t> addresses;
  addresses.reserve(frames_.size());
  for (std::size_t i = frames_.size() - 1; i > 0; i--)
    addresses.push_back(frames_[i].return_address);
  return addresses;
}

}  // namespace ocs::stepper

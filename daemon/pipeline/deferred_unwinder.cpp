#include "daemon/pipeline/deferred_unwinder.h"

namespace ocs {
namespace {

// The stack copies that wait for unwind tables may take about two seconds of one CPU's samples.
constexpr std::size_t kMaxWaitingBytes = 32 << 20;

std::size_t memory_of(const Walk& walk) {
  return sizeof walk + walk.tokens.size() * sizeof(std::uint64_t) +
         (walk.stack_copy ? walk.stack_copy->bytes() : 0);
}

// Returns the time at which the user stack was read.
Time stack_time(const Walk& walk) {
  return walk.stack_copy ? walk.stack_copy->header.time : walk.header.time;
}

}  // namespace

ocs_status DeferredUnwinder::walk_stack(const ocs_registers& registers, const Layout& layout,
                                        const MemoryReader& read,
                                        std::vector<std::uint64_t>& tokens) {
  const std::vector<ocs_mapping> mappings = encode_layout(layout);
  std::ranges::copy(std::as_bytes(std::span(mappings)),
                    std::as_writable_bytes(pool_.last(kReservedWords)).begin());
  const ocs_space space{.as_of = kForever,
                        .serial = processes_.next_serial(),
                        .mappings = static_cast<std::uint32_t>(pool_.size() - kReservedWords),
                        .count = static_cast<std::uint32_t>(mappings.size()),
                        .ignored = 0,
                        .poller = OCS_NO_ROLE,
                        .gc_phase = 0};
  return walker_.walk(space, registers, read, tokens);
}

void DeferredUnwinder::copy_stack(StackCopy& stack_copy, const MemoryReader& read_page) {
  const auto read = [&](std::uint64_t address, std::span<std::byte> buffer) {
    for (std::uint64_t page = address - address % OCS_PAGE_SIZE; page < address + buffer.size();
         page += OCS_PAGE_SIZE) {
      if (!stack_copy.pages.contains(page) && !read_page(page, stack_copy.pages[page]))
        stack_copy.pages.erase(page);
    }
    return stack_copy.read(address, buffer);
  };
  const ocs_header& header = stack_copy.header;
  std::vector<std::uint64_t> tokens;
  walk_stack(stack_copy.registers,
             processes_.find_followed(header.pid, header.time).space.at(header.time), read, tokens);
}

bool DeferredUnwinder::finish(Walk& walk, bool is_last_attempt) {
  const Time time = stack_time(walk);
  Process* process = processes_.find(walk.header.pid, time);
  if (process == nullptr) {
    // A stack copy from an exit or exec is dropped if it predates all that is known of the process.
    walk.stack_copy = walk.status == OCS_NO_USER_STACK ? nullptr : walk.stack_copy;
    process = &processes_.find_followed(walk.header.pid, walk.header.time);
  }
  if (!process->is_running())
    process->last_active = std::max<Time>(process->last_active, walk.header.time);
  const auto selection = processes_.select(*process, time);
  if (selection != Processes::Selection::kWanted)
    return selection == Processes::Selection::kIgnored || is_last_attempt;

  const Layout layout = process->space.at(time);
  if (walk.stack_copy) {
    const std::size_t kernel_frames = walk.tokens.size();
    walk.as_of = kForever;
    const ocs_status status =
        walk_stack(walk.stack_copy->registers, layout,
                   std::bind_front(&StackCopy::read, walk.stack_copy), walk.tokens);
    if (status == OCS_TABLE_PENDING && !is_last_attempt) {
      walk.tokens.resize(kernel_frames);
      return false;
    }
    walk.status = status;
  }
  aggregator_.add(walk, layout, process->recorded);
  return true;
}

void DeferredUnwinder::add(Walk walk) {
  if (finish(walk, false)) return;
  waiting_bytes_ += memory_of(walk);
  waiting_.push_back(std::move(walk));
  for (; waiting_bytes_ > kMaxWaitingBytes; waiting_.pop_front()) {
    waiting_bytes_ -= memory_of(waiting_.front());
    finish(waiting_.front(), true);
  }
}

void DeferredUnwinder::retry() {
  waiting_bytes_ = 0;
  for (Walk& walk : std::exchange(waiting_, {})) add(std::move(walk));
}

void DeferredUnwinder::give_up() {
  waiting_bytes_ = 0;
  for (Walk& walk : std::exchange(waiting_, {})) finish(walk, true);
}

Time DeferredUnwinder::oldest() const {
  Time oldest = kForever;
  for (const Walk& walk : waiting_) oldest = std::min(oldest, stack_time(walk));
  return oldest;
}

}  // namespace ocs

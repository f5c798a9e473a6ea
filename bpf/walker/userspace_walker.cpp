#include "bpf/walker/userspace_walker.h"

#include <sys/auxv.h>

#include <bit>

#include "bpf/walker/walker.h"

struct ocs::UserspaceWalker::State : ocs_walker {
  std::span<const std::uint32_t> pool;
  const MemoryReader* read;
};

OCS_INLINE bool ocs_read(ocs_walker* w, void* to, __u32 size, __u64 address) {
  const auto& read = *static_cast<ocs::UserspaceWalker::State*>(w)->read;
  return read(address, {static_cast<std::byte*>(to), size});
}

OCS_INLINE const __u32* ocs_find_line(ocs_walker* w, __u64 index) {
  const auto pool = static_cast<ocs::UserspaceWalker::State*>(w)->pool;
  const __u64 line = index / OCS_LINE_WORDS;
  return line < pool.size() / OCS_LINE_WORDS ? &pool[line * OCS_LINE_WORDS] : nullptr;
}

namespace ocs {

// AT_RANDOM points into the main thread's stack, which is at the top of the address space.
std::uint64_t user_address_mask() { return std::bit_ceil(getauxval(AT_RANDOM)) - 1; }

UserspaceWalker::UserspaceWalker(std::span<const std::uint32_t> pool)
    : state_(std::make_unique<State>()) {
  state_->pool = pool;
  state_->address_mask = user_address_mask();
}

UserspaceWalker::~UserspaceWalker() = default;

ocs_status UserspaceWalker::walk(const ocs_space& space, const ocs_registers& registers,
                                 const MemoryReader& read, std::vector<std::uint64_t>& tokens) {
  State& w = *state_;
  w.read = &read;
  w.space = space;
  w.registers = registers;
  ocs_walk_begin(&w);
  while (w.status == OCS_WALKING) {
    ocs_walk_round(&w);
    if (w.status != OCS_WALKING || ocs_chunk_is_full(&w)) {
      tokens.insert(tokens.end(), w.sample.tokens, w.sample.tokens + w.sample.header.size);
      w.sample.header.size = 0;
    }
  }
  return static_cast<ocs_status>(w.status);
}

}  // namespace ocs

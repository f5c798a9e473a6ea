// Runs the BPF stack walker in userspace, for deferred unwinding: on stacks that were copied before
// their unwind tables were ready.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "bpf/abi/records.h"

namespace ocs {

// Fills the buffer from an address of the profiled program, and returns whether it could.
using MemoryReader = std::function<bool(std::uint64_t address, std::span<std::byte> buffer)>;

// Returns a mask of the bits that a user address can have on this kernel.
[[nodiscard]] std::uint64_t user_address_mask();

class UserspaceWalker {
 public:
  // `pool` holds the unwind tables and mappings of every process whose stacks will be walked.
  explicit UserspaceWalker(std::span<const std::uint32_t> pool);
  ~UserspaceWalker();

  // Walks one stack, and appends its frames to `tokens` in the encoding of bpf/abi/records.h.
  ocs_status walk(const ocs_space& space, const ocs_registers& registers, const MemoryReader& read,
                  std::vector<std::uint64_t>& tokens);

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace ocs

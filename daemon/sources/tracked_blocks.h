// One entry of the BPF map `tracked_blocks`: the sampled blocks in a process's major heap, which
// all its domains share.
#pragma once

#include "daemon/estimator/lifetimes.h"
#include "daemon/host/host.h"
#include "symbolizer/ocaml/heap_state.h"

namespace ocs {

class TrackedBlocks {
 public:
  // Resets the entry at `index`. `state` is the address of any Caml_state of the process.
  TrackedBlocks(Host& host, std::uint32_t index, Pid pid, const ProcessRuntime& runtime,
                Address state);
  ~TrackedBlocks();
  TrackedBlocks(const TrackedBlocks&) = delete;
  TrackedBlocks& operator=(const TrackedBlocks&) = delete;

  [[nodiscard]] std::uint32_t index() const { return index_; }
  // Adds the blocks that have not been found dead.
  void add_survivors(BlockLifetimes& lifetimes) const;

 private:
  [[nodiscard]] std::size_t offset(std::size_t member) const {
    return index_ * sizeof(ocs_old_samples) + member;
  }

  Host& host_;
  std::uint32_t index_;
  Pid pid_;
};

}  // namespace ocs

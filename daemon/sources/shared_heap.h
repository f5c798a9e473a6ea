// One entry of the BPF map `heaps`: the state that a HeapWatcher shares with the BPF programs.
#pragma once

#include "daemon/host/host.h"
#include "symbolizer/ocaml/heap_state.h"

namespace ocs {

class SharedHeap {
 public:
  // Resets the entry at `index` for the heap whose Caml_state is at `state`.
  SharedHeap(Host& host, std::uint32_t index, Pid pid, const ProcessRuntime& runtime, Address state,
             std::uint32_t tracked_blocks);
  ~SharedHeap();
  SharedHeap(const SharedHeap&) = delete;
  SharedHeap& operator=(const SharedHeap&) = delete;

  // The BPF programs find a heap by the id of one of its threads, or by its Caml_state.
  void add_key(std::uint64_t thread_or_state) const;
  void remove_key(std::uint64_t thread_or_state) const;

  void set_watch(std::size_t slot, const ocs_watch& watch) const;

  [[nodiscard]] std::uint32_t index() const { return index_; }
  [[nodiscard]] ocs_heap_counts counts() const;

 private:
  [[nodiscard]] std::size_t offset(std::size_t member) const {
    return index_ * sizeof(ocs_heap) + member;
  }

  Host& host_;
  std::uint32_t index_;
  Pid pid_;
};

}  // namespace ocs

#pragma once

#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "bpf/abi/records.h"
#include "daemon/capture/settings.h"
#include "daemon/system/memory_map.h"
#include "daemon/system/proc.h"
#include "symbolizer/base/bytes.h"
#include "symbolizer/base/fd.h"

struct ring_buffer;
struct sampler_bpf;

namespace ocs {

// Owns the BPF programs, their maps, and the timers that run them.
//
// There is a timer on each CPU, not on each thread: a thread's own timer starts a whole interval
// from its first tick, and so never sees the short processes that a build is made of.
class Sampler {
 public:
  using RecordHandler = std::function<void(Bytes)>;

  Sampler(const Settings& settings, RecordHandler handle_record);
  ~Sampler();

  // The slow part of starting. Only pool() may be used before it.
  void load();

  // One for each CPU of Sideband::outputs. They run if the ones before them did.
  void open_timers(const std::map<int, int>& outputs);
  void run_timers(bool running);
  [[nodiscard]] bool timers_running() const { return running_; }

  // Does nothing to a process that is already followed.
  void follow(Pid pid, bool awaits_exec = false);
  // Unless the id has passed to a process that began after `ended`.
  void forget(Pid pid, Time ended);
  [[nodiscard]] std::vector<Pid> followed() const;
  void publish(Pid pid, const ocs_space& space);

  // These three need Settings::allocations.
  struct AllocationPrograms {
    int on_minor_write;
    int on_major_allocation;
    int after_collection;
  };
  [[nodiscard]] AllocationPrograms allocation_programs() const;
  [[nodiscard]] std::span<ocs_heap> heaps() const;
  void index_heap(const ocs_heap_key& key, std::uint32_t index);
  void forget_heap(const ocs_heap_key& key);

  // Readable when the ring buffer is filling up.
  [[nodiscard]] int fd() const;
  // Handles records for a few milliseconds at most, and says whether that emptied the ring.
  bool drain();

  [[nodiscard]] std::span<std::uint32_t> pool() const;
  [[nodiscard]] ocs_counters counters() const;
  [[nodiscard]] std::uint64_t map_bytes() const;
  // What the maps add to our resident size, in which the ring is twice.
  [[nodiscard]] std::uint64_t mapped_bytes() const;
  [[nodiscard]] std::map<std::string, std::uint32_t> verified_instructions() const;

 private:
  static int on_record(void* self, void* data, std::size_t size);

  Time interval_;
  Time drain_until_ = 0;
  bool running_ = false;
  RecordHandler handle_record_;
  std::exception_ptr failure_;  // Of the handler, on its way through libbpf.
  std::unique_ptr<sampler_bpf, void (*)(sampler_bpf*)> programs_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
  MemoryMap pool_;
  MemoryMap heaps_;
  std::vector<Fd> timers_;
};

}  // namespace ocs

// Owns the BPF programs and their maps. With /proc, it is the kernel that a live pipeline talks to.
#pragma once

#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "bpf/abi/waits.h"
#include "daemon/linux/clock.h"
#include "daemon/linux/memory_map.h"
#include "daemon/linux/proc.h"
#include "daemon/model/settings.h"
#include "daemon/process/kernel.h"
#include "daemon/sources/pool_maps.h"
#include "symbolizer/base/bytes.h"
#include "symbolizer/base/fd.h"

struct ring_buffer;
struct sampler_bpf;

namespace ocs {

class Sampler final : public Kernel {
 public:
  using RecordHandler = std::function<void(Bytes)>;

  Sampler(const Settings& settings, RecordHandler handle_record);
  ~Sampler() override;

  // Loads and attaches the programs, which is slow. Only pool() may be used before it.
  void load();

  [[nodiscard]] Time now() const override { return ocs::now(); }
  [[nodiscard]] std::vector<Pid> all_processes() const override { return proc::all_processes(); }
  [[nodiscard]] Description describe(Pid pid) const override;
  [[nodiscard]] std::optional<std::uint32_t> owner(Pid pid) const override {
    return proc::owner(pid);
  }
  [[nodiscard]] bool exists(Pid pid) const override { return proc::exists(pid); }
  void follow(Pid pid, bool awaits_exec) override;
  void forget(Pid pid, Time ended) override;
  void publish(Pid pid, const ocs_space& space) override;
  [[nodiscard]] std::vector<Pid> followed() const;
  [[nodiscard]] std::optional<std::uint64_t> ticks_of(Pid pid) const;
  // Returns the last write of a flood, if the process has not written since.
  [[nodiscard]] std::optional<ocs_output> take_held_write(Pid pid);

  // Returns the function at a kernel address, or nothing.
  [[nodiscard]] std::string name_kernel_address(std::uint64_t address) const;

  [[nodiscard]] int timer_program() const;
  // These four need the series of allocations to be recorded.
  struct AllocationPrograms {
    int on_minor_write;
    int on_major_allocation;
    int after_collection;
    int after_marking;
  };
  [[nodiscard]] AllocationPrograms allocation_programs() const;
  [[nodiscard]] std::span<ocs_heap> heaps() const;
  void index_heap(const ocs_heap_key& key, std::uint32_t index);
  void forget_heap(const ocs_heap_key& key);

  // From now on, the parts of waits between these times are sampled.
  void count_waits(Time from, Time until);
  // This needs waits to be recorded, or Settings::one_moment.
  [[nodiscard]] std::vector<ocs_thread> list_threads() const;

  // This descriptor is readable when the ring buffer is filling up.
  [[nodiscard]] int fd() const;
  // Handles records for a few milliseconds at most, and says whether that emptied the ring.
  bool drain();

  [[nodiscard]] PoolMaps& pool() { return pool_; }
  [[nodiscard]] const PoolMaps& pool() const { return pool_; }
  [[nodiscard]] ocs_counters counters() const;
  [[nodiscard]] ocs_speed_probe calibration() const;
  [[nodiscard]] std::uint64_t map_bytes() const;
  // Returns what the maps add to our resident size, which counts the ring buffer twice.
  [[nodiscard]] std::uint64_t mapped_bytes() const;
  [[nodiscard]] std::map<std::string, std::uint32_t> verified_instructions() const;

 private:
  static int on_record(void* self, void* data, std::size_t size);

  Time drain_until_ = 0;
  RecordHandler handle_record_;
  std::exception_ptr failure_;  // It carries the handler's exception past libbpf's C frames.
  std::unique_ptr<sampler_bpf, void (*)(sampler_bpf*)> programs_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
  PoolMaps pool_;
  MemoryMap heaps_;
};

}  // namespace ocs

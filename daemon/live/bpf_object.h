// Owns the loaded BPF programs, and finds programs, maps and global variables by name.
#pragma once

#include <exception>
#include <functional>
#include <map>
#include <memory>

#include "daemon/host/trace_config.h"
#include "daemon/linux/memory_map.h"
#include "symbolizer/base/bytes.h"
#include "symbolizer/base/fd.h"

struct bpf_prog_skeleton;
struct ring_buffer;
struct sampler_bpf;

namespace ocs {

[[nodiscard]] bool kernel_has_tracepoint(const std::string& name);

class BpfObject {
 public:
  // Loads and attaches the BPF programs. `pool` is the map of maps that holds the unwind tables.
  BpfObject(const TraceConfig& config, std::uint32_t ring_kib, int pool);
  ~BpfObject();
  BpfObject(const BpfObject&) = delete;
  BpfObject& operator=(const BpfObject&) = delete;

  void load_detached(const std::vector<std::string>& programs);
  void attach_program(const std::string& name);
  [[nodiscard]] int program_fd(const std::string& name) const;
  [[nodiscard]] int map_fd(const std::string& name) const;
  // Returns the memory of a global variable, or of an array map that can be shared through mmap.
  [[nodiscard]] std::span<std::byte> shared(const std::string& name);
  void count_missed_process();

  // Runs a BPF iterator program, and returns all of its output.
  [[nodiscard]] std::string iterate(const std::string& program) const;
  [[nodiscard]] std::string name_kernel_address(Address address) const;
  // Passes the ring buffer's records to `handle` for a few milliseconds at most. Returns whether
  // the buffer is now empty.
  bool read_records(const std::function<void(Bytes)>& handle);

  // Returns the kernel memory that the BPF maps take.
  [[nodiscard]] std::uint64_t map_bytes() const;
  // Returns what mmapped BPF maps add to our resident size. The ring buffer is mapped twice.
  [[nodiscard]] std::uint64_t mapped_bytes() const;
  [[nodiscard]] std::map<std::string, std::uint32_t> verified_instructions() const;

 private:
  using Skeleton = std::unique_ptr<sampler_bpf, void (*)(sampler_bpf*)>;

  // Opens the BPF object, with only `programs` to be loaded.
  [[nodiscard]] Skeleton open(const std::set<std::string>& programs) const;
  void configure(const TraceConfig& config, std::uint32_t ring_kib);
  void attach();
  // Returns the skeleton's entry for a loaded program, which has the program and its link.
  [[nodiscard]] const bpf_prog_skeleton& find_program(const std::string& name) const;
  [[nodiscard]] std::span<std::byte> find_variable(const char* section, void* data,
                                                   const std::string& name) const;
  static int on_record(void* self, void* data, std::size_t size);

  Fd kernel_btf_;
  Skeleton object_;
  // libbpf loads an object only once, so later programs come from a second copy of it.
  Skeleton detached_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
  std::vector<MemoryMap> mapped_arrays_;
  std::map<std::string, std::span<std::byte>> shared_;

  // read_records() passes its arguments and result through libbpf's callback in these members.
  const std::function<void(Bytes)>* handle_ = nullptr;
  Time read_until_ = 0;
  std::exception_ptr failure_;
};

}  // namespace ocs

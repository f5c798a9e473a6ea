// The roots of a heap: the values that the collector starts from.
#pragma once

#include "bpf/abi/records.h"
#include "heap/runtime.h"

namespace ocs::heap {

struct Root {
  // A root has only what no root of an earlier rank reaches. So a global does not become shared for
  // the moment in which some frame points to it.
  enum class Rank : std::uint8_t { kGlobal, kSubmodule, kStack, kEphemeron };
  struct Part {
    std::vector<Word> values;
    Address call = 0;      // The frame that holds them is at this call, unless it is 0.
    bool guessed = false;  // They are from a running function, and need not all be values.
  };

  std::string name;
  Rank rank;
  std::vector<Part> parts;
  bool has_source_name = false;
};

// Returns a root for each global that points into the heap, and one for all that C code has.
[[nodiscard]] std::vector<Root> find_globals(const Program& program, const Runtime& runtime,
                                             const Memory& memory);

// Reads frames as the collector does.
class StackReader {
 public:
  // A corrupt stack can make us read it any number of times, so we stop after `budget` words.
  StackReader(const Program& program, WordReader read, std::uint64_t budget)
      : program_(program), read_(std::move(read)), budget_(budget) {}

  // Returns a root for each thread. `running` has the registers of those stopped in OCaml code.
  [[nodiscard]] std::vector<Root> threads(const Runtime& runtime,
                                          std::span<const ocs_registers> running);
  // Returns the values of a suspended fiber and its parents.
  [[nodiscard]] std::vector<Word> continuation(Address fiber);

 private:
  [[nodiscard]] Word word(Address address);
  [[nodiscard]] const ocaml::FrameRoots* frame_at(Address slot);
  [[nodiscard]] Address find_frames(Address low, Address high);
  Address first_slot(Address saved_pair);
  Address add_frames(Address slot, Address registers);
  void add_running(const ocs_registers& thread, Address end);
  void add_c_stack(Address low, Address registers, const ocs_registers* running);
  void add_fibers(Address fiber, Address registers, const ocs_registers* running);
  void add_local_roots(Address block);
  void add_thread(Address base, const ocaml::StackFields& fields,
                  std::span<const ocs_registers> running);

  const Program& program_;
  WordReader read_;
  std::uint64_t budget_;
  std::vector<Root::Part> parts_;
  std::pair<Address, Word> saved_return_;  // This slot is read as having this return address.
};

}  // namespace ocs::heap

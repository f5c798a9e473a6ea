// The GC roots of a heap: globals, roots registered by C code, and the values on stacks.
#pragma once

#include "bpf/abi/records.h"
#include "heap/runtime.h"

namespace ocs::heap {

struct Root {
  // A root is charged only for blocks that no root of an earlier rank reaches. So a global's data
  // does not count as shared just because a stack frame points to it for a moment.
  enum class Rank : std::uint8_t { kGlobal, kSubmodule, kStack, kEphemeron };
  struct Part {
    std::vector<Word> values;
    Address call = 0;  // The call site of the stack frame that holds the values, or 0.
    // Guessed values are conservative roots: the registers and frame of a running function, which
    // need not all be OCaml values.
    bool guessed = false;
  };

  std::string name;
  Rank rank;
  std::vector<Part> parts;
  bool has_source_name = false;
};

// Returns a root for each global that points into the heap, and one for all of C's global roots.
[[nodiscard]] std::vector<Root> find_globals(const Program& program, const Runtime& runtime,
                                             const Memory& memory);

// Finds the roots on OCaml stacks from their frame descriptors, as the GC does.
class StackReader {
 public:
  // A corrupt stack could be scanned for ever, so the reader stops after `budget` words.
  StackReader(const Program& program, WordReader read, std::uint64_t budget)
      : program_(program), read_(std::move(read)), budget_(budget) {}

  // Returns a root for each thread's stack. `running` has the registers of the threads that were
  // stopped in OCaml code.
  [[nodiscard]] std::vector<Root> threads(const Runtime& runtime,
                                          std::span<const ocs_registers> running);
  // Returns the live values on a suspended fiber and its parent fibers.
  [[nodiscard]] std::vector<Word> continuation(Address fiber);

 private:
  [[nodiscard]] Word word(Address address);
  [[nodiscard]] const ocaml::FrameRoots* frame_at(Address slot);
  [[nodiscard]] Address find_frames(Address low, Address high);
  Address first_slot(Address context);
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
  // A stack slot, and the saved return address that `frame_at` uses in place of its contents.
  std::pair<Address, Word> saved_return_;
};

}  // namespace ocs::heap

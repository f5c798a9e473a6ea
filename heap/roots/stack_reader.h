// Finds the roots on an OCaml stack from its frame descriptors, as the GC does.
#pragma once

#include "heap/program.h"

namespace ocs::heap {

struct Stack {
  struct Slot {
    Address
        call;  // The call site of the frame that holds the value, or 0 for C code's local roots.
    Word value;
  };
  // `slots` is innermost first. A frame that holds no pointer has a slot with an integer.
  std::vector<Slot> slots;
  std::vector<Address> calls;  // Only a continuation's stack lists each of its frames in `calls`.
  // A function that is between two calls has no frame descriptor, so all its registers and frame
  // are `guesses`. `guessed_call` is an address in that function.
  std::vector<Word> guesses;
  Address guessed_call = 0;
  std::vector<AddressRange> fibers;
};

class StackReader {
 public:
  StackReader(const Program& program, const Memory& memory)
      : program_(program), memory_(memory), budget_(8 * memory.words.size()) {}

  // Reads the stack that a Caml_state or a suspended thread at `base` describes. `running` is the
  // thread that runs on it, if that may have left the runtime since it saved those fields.
  [[nodiscard]] Stack thread(Address base, const ocaml::StackFields& fields,
                             const ThreadState* running);
  // Reads a suspended fiber and its parent fibers.
  [[nodiscard]] Stack continuation(Address fiber);

 private:
  [[nodiscard]] Word word(Address address);
  [[nodiscard]] const ocaml::FrameRoots* frame_at(Address slot);
  [[nodiscard]] Address find_frames(Address low, Address high);
  Address first_slot(Address context);
  Address add_frames(Address slot, Address registers);
  void add_guesses(AddressRange range);
  void add_registers(const ocs_registers& thread);
  void add_stub(const ThreadState* thread, Address frames_end);
  [[nodiscard]] bool is_in_c_call(Address context, const ocs_registers& thread);
  [[nodiscard]] Address enter_fiber(Address fiber, Address c_stack, const ocs_registers& thread);
  void add_c_stack(Address low, Address registers, bool is_running);
  void add_fibers(Address fiber, Address registers, Address running_at);
  void add_local_roots(Address block);

  const Program& program_;
  const Memory& memory_;
  // A corrupt stack could be scanned for ever, so the reader stops after this many words.
  std::uint64_t budget_;
  Stack stack_;
  bool lists_calls_ = false;
  // A stack slot, and the saved return address that `frame_at` uses in place of its contents.
  std::pair<Address, Word> saved_return_;
};

}  // namespace ocs::heap

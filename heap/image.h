// The memory and threads of a process that is held, or that a core file records.
#pragma once

#include <span>
#include <vector>

#include "bpf/abi/records.h"
#include "symbolizer/base/bytes.h"
#include "symbolizer/ocaml/values.h"

namespace ocs::heap {

using ocaml::Word;

struct MappedRange {
  enum class Kind : std::uint8_t {
    kReserved,    // Address space that cannot be accessed, such as a guard page.
    kFile,        // Code, constants, mapped files and shared memory.
    kStaticData,  // The variables and relocated constants of an executable or library.
    kAnonymous,   // Private writable memory with no file: heaps, stacks and .bss.
  };
  AddressRange range;
  Kind kind = Kind::kReserved;

  [[nodiscard]] bool is_copied() const { return kind >= Kind::kStaticData; }
};

struct ThreadState {
  enum class Place : std::uint8_t {
    kSystemCall,  // Of a thread that is blocked and not held, only pc and sp are known.
    kSafePoint,   // The thread is in the runtime, which has saved all its roots.
    kElsewhere,
  };
  ocs_registers registers{};
  Place place = Place::kElsewhere;

  [[nodiscard]] Address stack_pointer() const { return registers.general[OCS_SP]; }
};

// Returns the state of a thread that a signal or ptrace has stopped, from its saved registers.
[[nodiscard]] inline ThreadState state_of(const ocs_saved_registers& saved) {
  ThreadState state;
  OCS_COPY_REGISTERS(&state.registers, &saved);
  if (ocs_in_system_call(&saved)) state.place = ThreadState::Place::kSystemCall;
  return state;
}

// Consecutive pages that are in use.
struct PageRun {
  AddressRange range;
  // The kernel's shared zero page looks like any other, but takes no memory. With `may_be_blank`,
  // a page of zeroes is taken for that one.
  bool may_be_blank = false;
};

class ProcessImage {
 public:
  virtual ~ProcessImage() = default;

  // Returns the mappings in address order. They do not overlap.
  [[nodiscard]] virtual const std::vector<MappedRange>& mappings() const = 0;
  // Returns the used pages of a mapping in address order. The rest of anonymous memory is zero.
  [[nodiscard]] virtual std::vector<PageRun> used_pages(const MappedRange& mapping) const = 0;
  // Reads the memory at `address`, and returns how many words of `buffer` were filled.
  [[nodiscard]] virtual std::size_t read(Address address, std::span<Word> buffer) const = 0;
  [[nodiscard]] virtual const std::vector<ThreadState>& threads() const = 0;

  [[nodiscard]] Word word_at(Address address) const {
    Word word = 0;
    return read(address, {&word, 1}) == 0 ? 0 : word;
  }
};

}  // namespace ocs::heap

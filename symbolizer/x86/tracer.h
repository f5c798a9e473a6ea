#pragma once

#include <functional>
#include <map>
#include <vector>

#include "symbolizer/unwind/rows.h"
#include "symbolizer/x86/instruction.h"

namespace ocs::x86 {

// Whether the instruction loads rsp with an OCaml exception handler, which the next ones then pop.
[[nodiscard]] bool is_raise(CodeImage& code, const Instruction& instruction);

// Derives rules from the code itself, by following control forwards from an instruction whose rule
// is known. It stops where the stack pointer takes a value that it cannot follow. An instruction
// that is reached with two different frame sizes gets kOverwritten.
class Tracer {
 public:
  // Says whether to go on from an instruction to the one at an address.
  using Bound = std::function<bool(const Instruction& from, Address to)>;

  explicit Tracer(CodeImage& code) : code_(code) {}

  void trace(Address start, const Rule& rule, const Bound& goes_on);
  // Gives one instruction its rule, without following it.
  void assign(const Instruction& instruction, const Rule& rule);

  [[nodiscard]] const Rule* rule_at(Address address) const;
  [[nodiscard]] std::vector<Patch> patches() const;
  // The targets of the calls passed since the last time that this was asked.
  [[nodiscard]] std::vector<Address> take_callees();

 private:
  CodeImage& code_;
  std::map<Address, Patch> traced_;
  std::vector<Address> callees_;
};

}  // namespace ocs::x86

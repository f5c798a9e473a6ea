#include "heap/collections.h"

namespace ocs::heap {

bool is_compacting(const Program& program, std::span<const ThreadState> threads,
                   const WordReader& read) {
  // The compactor's callees have small frames, so its return address is near the stack pointer.
  constexpr Address kCalleeBytes = 2048;
  return std::ranges::any_of(threads, [&](const ThreadState& thread) {
    if (thread.place != ThreadState::Place::kElsewhere ||
        program.safe_points.is_compiled(thread.registers.pc))
      return false;
    for (Address offset = 0; offset < kCalleeBytes; offset += 8) {
      if (program.compaction.contains(read(thread.stack_pointer() + offset))) return true;
    }
    return program.compaction.contains(thread.registers.pc);
  });
}

// A promoted block has a zero header, and its field 0 points to its copy. Until the collector scans
// the copy, that has only field 0 and a link in field 1, while the original still has the rest.
bool finish_promotion(const Program& program, const Runtime& runtime, const Memory& memory) {
  bool found = false;
  for (const Domain& domain : runtime.domains) {
    const Address first = memory(domain.state + 8 * program.release->state.young_pointer);
    const AddressRange* minor_heap = find_containing(runtime.minor_heaps, first);
    if (minor_heap == nullptr || first % 8 != 0) continue;
    for (auto rest = memory.from(first).first((minor_heap->end - first) / 8); rest.size() >= 2;) {
      const std::span<Word> copy = rest[0] == 0 ? memory.from(rest[1] - 8) : std::span<Word>();
      const ocaml::Header header{copy.empty() ? rest[0] : copy[0]};
      const std::size_t words = header.size() + 1;
      if (words < 2 || words > std::min(rest.size(), ocaml::kMaxYoungSize + 1)) break;
      if (copy.size() >= words && find_containing(runtime.minor_heaps, rest[1]) == nullptr) {
        std::ranges::copy(rest.subspan(2, words - 2), copy.begin() + 2);
        found = true;
      }
      rest = rest.subspan(words);
    }
  }
  return found;
}

}  // namespace ocs::heap

// A hook cannot be called from outside its process. So its machine code is read for the variables
// that it uses, and those are scanned conservatively, with the malloc chunks that they lead to.
#include <unordered_set>

#include "heap/roots/roots.h"

namespace ocs::heap {
namespace {

constexpr std::size_t kMaxHookFunctions = 64;

class HookScanner {
 public:
  HookScanner(const Program& program, const Runtime& runtime, const Memory& memory,
              const MallocChunks& chunks)
      : program_(program), runtime_(runtime), memory_(memory), chunks_(chunks) {
    // The Thread library has a hook too, but the roots of its threads are known exactly.
    for (const auto& [state, threads] : runtime.domains) {
      seen_.insert(state);
      seen_.insert(threads.begin(), threads.end());
    }
  }

  // Returns the words that may be roots, for a function or a variable at `start`.
  std::vector<Word> scan(Address start) {
    for (pending_ = {start}; !pending_.empty();) {
      const Address address = pending_.back();
      pending_.pop_back();
      const MappedRange* mapping = memory_.mapping_of(address);
      if (mapping == nullptr || runtime_.in_heap(address) || !seen_.insert(address).second)
        continue;
      if (mapping->kind == MappedRange::Kind::kFile) {
        if (functions_++ < kMaxHookFunctions)
          std::ranges::copy(program_.references_of(address), std::back_inserter(pending_));
      } else if (const MallocChunk* chunk = chunks_.find(address)) {
        if (chunk->in_use)
          scan_chunk({top_in_register(*chunk).value_or(address), chunk->range.end});
      } else {
        scan_variable(address);
      }
    }
    return std::exchange(found_, {});
  }

 private:
  // While a VM runs, the top of its stack is in a register, and the variable for that is stale.
  [[nodiscard]] std::optional<Address> top_in_register(const MallocChunk& chunk) const {
    std::optional<Address> top;
    for (const ThreadState& thread : memory_.threads) {
      if (thread.place != ThreadState::Place::kElsewhere ||
          !program_.safe_points.is_stub(thread.registers.pc))
        continue;
      for (const Word word : thread.registers.general) {
        if (word % 8 == 0 && chunk.range.contains(word)) top = std::min(top.value_or(word), word);
      }
    }
    return top;
  }

  // A variable is an array of OCaml values, or a pointer: to a table, to the top of a stack, or to
  // the previous hook.
  void scan_variable(Address address) {
    const auto is_value = [&](Word word) {
      return ocaml::is_integer(word) || runtime_.in_heap(word);
    };
    if (!is_value(memory_(address))) return pending_.push_back(memory_(address));
    for (const Word word : memory_.from(address)) {
      if (budget_ == 0 || (word != 0 && !is_value(word))) return;
      budget_--;
      if (ocaml::is_pointer(word)) found_.push_back(word);
    }
  }

  void scan_chunk(AddressRange range) {
    const std::span<const Word> words = memory_.from(range.start);
    for (const Word word : words.first(std::min({words.size(), range.size() / 8, budget_}))) {
      budget_--;
      if (!ocaml::is_pointer(word)) continue;
      if (runtime_.in_heap(word)) found_.push_back(word);
      if (chunks_.allocation_at(word) != nullptr) pending_.push_back(word);
    }
  }

  const Program& program_;
  const Runtime& runtime_;
  const Memory& memory_;
  const MallocChunks& chunks_;
  std::size_t budget_ = memory_.words.size();
  std::size_t functions_ = 0;
  std::unordered_set<Address> seen_;
  std::vector<Address> pending_;
  std::vector<Word> found_;
};

}  // namespace

std::vector<Root> find_hook_roots(const Program& program, const Runtime& runtime,
                                  const Memory& memory, const MallocChunks& chunks) {
  HookScanner scanner(program, runtime, memory, chunks);
  const Root hooks{
      {"[C root hooks]"}, Root::Rank::kHook, {}, scanner.scan(memory(program.roots_hook))};
  Root memprof{{"[Memprof]"}, Root::Rank::kHook, {}, scanner.scan(program.memprof_roots)};
  if (const auto field = program.release->memprof_state()) {
    for (const Domain& domain : runtime.domains)
      std::ranges::copy(scanner.scan(memory(domain.state + 8 * *field)),
                        std::back_inserter(memprof.guesses));
  }
  return {hooks, memprof};
}

}  // namespace ocs::heap

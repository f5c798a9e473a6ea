// Finds the roots in the runtime's tables of finalisers. A GC alarm is a finaliser that registers
// its value again each time that it runs.
#include <bit>
#include <unordered_set>

#include "heap/roots/roots.h"
#include "symbolizer/ocaml/runtime_functions.h"
#include "symbolizer/ocaml/structures.h"

namespace ocs::heap {
namespace {

class FinaliserFinder {
 public:
  FinaliserFinder(const Program& program, const Memory& memory)
      : program_(program), memory_(memory) {}

  // Adds the struct finalisable at `address`, unless it is none. Gc.finalise_last does not pass
  // its function the value, so only a table `with_values` keeps those alive.
  void add_table(Address address, bool with_values) {
    const auto field = [&](std::size_t offset) { return memory_(address + 8 * offset); };
    const Word capacity = field(ocaml::kFinalisersCapacity);
    const Word count = field(ocaml::kFinalisersYoung);
    if (capacity % ocaml::kFirstFinalisersCapacity == 0 &&
        std::has_single_bit(capacity / ocaml::kFirstFinalisersCapacity) && count <= capacity &&
        field(ocaml::kFinalisersOld) <= count)
      add_entries(field(ocaml::kFinalisersTable), count, with_values);
  }

  // Adds the list of finalisers that are due, from its batch at `first`, unless that is none.
  void add_due(Address first) {
    for (Address batch = first; !memory_.from(batch).empty() && batches_.insert(batch).second;
         batch = memory_(batch + 8 * ocaml::kDueBatchNext)) {
      const auto count = static_cast<std::uint32_t>(memory_(batch + 8 * ocaml::kDueBatchCount));
      if (!add_entries(batch + 8 * ocaml::kDueBatchEntries, count, true)) return;
    }
  }

  std::vector<Root> finish() && {
    return {std::move(closures_), std::move(alarms_), std::move(values_)};
  }

 private:
  [[nodiscard]] bool is_closure(Word value) const {
    const std::uint8_t tag = ocaml::Header{memory_(value - 8)}.tag();
    return tag == ocaml::kClosureTag || tag == ocaml::kInfixTag;
  }

  [[nodiscard]] bool is_alarm(Word closure) {
    const Word code = memory_(closure);
    const auto [entry, added] = runs_alarm_.try_emplace(code);
    if (added) entry->second = ocaml::runs_alarm(program_.function_at(code).function);
    return entry->second;
  }

  // Returns false, and adds nothing, unless the memory at `address` looks like `count` finalisers.
  bool add_entries(Address address, Word count, bool with_values) {
    const std::span<const Word> words = memory_.from(address);
    if (count > std::min(words.size(), budget_) / ocaml::kFinaliserWords) return false;
    const auto field = [&](Word entry, std::size_t offset) {
      return words[entry * ocaml::kFinaliserWords + offset];
    };
    for (Word entry = 0; entry < count; entry++, budget_ -= ocaml::kFinaliserWords) {
      if (!is_closure(field(entry, ocaml::kFinaliserClosure))) return false;
    }
    for (Word entry = 0; entry < count; entry++) {
      const Word closure = field(entry, ocaml::kFinaliserClosure);
      closures_.values.push_back(closure);
      if (with_values)
        (is_alarm(closure) ? alarms_ : values_)
            .values.push_back(field(entry, ocaml::kFinaliserValue));
    }
    return true;
  }

  const Program& program_;
  const Memory& memory_;
  // `budget_` bounds the words that are scanned. Only corrupt tables can use it up.
  std::size_t budget_ = memory_.words.size();
  std::unordered_set<Address> batches_;
  std::unordered_map<Address, bool> runs_alarm_;
  Root closures_{{"[finalisers]"}, Root::Rank::kFinaliser};
  Root alarms_{{"[GC alarms]"}, Root::Rank::kFinaliser};
  Root values_{{"[awaiting finalisation]"}, Root::Rank::kAwaitingFinalisation};
};

}  // namespace

std::vector<Root> find_finalisers(const Program& program, const Runtime& runtime,
                                  const Memory& memory) {
  FinaliserFinder finder(program, memory);
  if (program.has_domains()) {
    for (const Domain& domain : runtime.domains) {
      const Address info = memory(domain.state + 8 * program.release->finaliser_info());
      finder.add_table(info + 8 * ocaml::kFinalInfoFirst, true);
      finder.add_table(info + 8 * ocaml::kFinalInfoLast, false);
      finder.add_due(memory(info + 8 * ocaml::kFinalInfoDue));
    }
    return std::move(finder).finish();
  }
  // OCaml 4 keeps its tables in static variables with no symbols, so they are known by their shape.
  // That does not tell the table of Gc.finalise_last from the other.
  for (const auto [start, end] : program.variables) {
    for (Address address = start & ~7ULL; address < end && !memory.from(address).empty();
         address += 8) {
      finder.add_table(address, true);
      if (!runtime.in_heap(memory(address))) finder.add_due(memory(address));
    }
  }
  return std::move(finder).finish();
}

}  // namespace ocs::heap

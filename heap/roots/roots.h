// The GC roots of a heap. Each kind has a file of its own.
#pragma once

#include "heap/native/malloc_chunks.h"
#include "heap/runtime.h"

namespace ocs::heap {

struct Root {
  // A root is charged only for blocks that no root of an earlier rank reaches. So a global's data
  // does not count as shared just because a stack frame points to it for a moment.
  enum class Rank : std::uint8_t {
    kGlobal,
    kSubmodule,
    kStack,
    kFinaliser,
    kHook,
    kEphemeron,
    kAwaitingFinalisation,
  };

  SourceFrame label;
  Rank rank;
  std::vector<Word> values{};
  // `guesses` are conservative roots, which need not all be OCaml values: the registers and frame
  // of a running function, and the memory that a hook scans.
  std::vector<Word> guesses{};
  bool has_source_name = false;
  // A stack has a root for each of its call sites, outermost first. Only the first has no
  // `continues_stack`. What two of them reach is charged to the outer, which outlives the inner.
  Address call = 0;
  bool continues_stack = false;
  bool is_one_frame = false;  // All the values are exact roots of frames that wait at `call`.
};

// Calls `visit(unit, address, fields)` for each of each unit's static blocks.
void for_each_static_block(
    const Program& program, const Memory& memory,
    const std::function<void(const Program::Unit&, Address, std::span<const Word>)>& visit);

// Returns the addresses of the variables that C code has registered as global roots.
[[nodiscard]] std::vector<Address> find_c_roots(const Program& program, const WordReader& read);

// Returns a root for each global that points into the heap, one for all of C's global roots, and
// one for domain-local storage.
[[nodiscard]] std::vector<Root> find_globals(const Program& program, const Runtime& runtime,
                                             const Memory& memory);

struct ThreadRoots {
  std::vector<Root> roots;
  std::vector<AddressRange> fibers;  // In OCaml 5, the fibers that the threads run on.
  // The call sites on the stack of the thread that ran last, innermost first, each only once.
  std::vector<Address> calls;
};
[[nodiscard]] ThreadRoots find_thread_roots(const Program& program, const Runtime& runtime,
                                            const Memory& memory);

// Returns roots for the closures of finalisers, for GC alarms, and for the values that will be
// passed to a finaliser.
[[nodiscard]] std::vector<Root> find_finalisers(const Program& program, const Runtime& runtime,
                                                const Memory& memory);

// Returns roots for what the runtime learns of only by calling C code: caml_scan_roots_hook, which
// Rocq's VM uses, and Memprof.
[[nodiscard]] std::vector<Root> find_hook_roots(const Program& program, const Runtime& runtime,
                                                const Memory& memory, const MallocChunks& chunks);

// Adds the roots of all kinds but the threads'.
void add_other_roots(const Program& program, const Runtime& runtime, const Memory& memory,
                     const MallocChunks& chunks, std::vector<Root>& roots);

}  // namespace ocs::heap

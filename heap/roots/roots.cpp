#include "heap/roots/roots.h"

namespace ocs::heap {

void add_other_roots(const Program& program, const Runtime& runtime, const Memory& memory,
                     const MallocChunks& chunks, std::vector<Root>& roots) {
  for (std::vector<Root> more :
       {find_globals(program, runtime, memory), find_finalisers(program, runtime, memory),
        find_hook_roots(program, runtime, memory, chunks)})
    std::ranges::move(more, std::back_inserter(roots));
}

}  // namespace ocs::heap

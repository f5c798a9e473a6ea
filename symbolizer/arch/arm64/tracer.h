// Derives the rule of each instruction of a function, by following its registers along every path.
#pragma once

#include "symbolizer/arch/arm64/frame_state.h"
#include "symbolizer/unwind/rows.h"

namespace ocs::arm64 {

struct Trace {
  std::vector<Patch> patches;  // They cover the instructions that were reached, in order.
  // It is false if some path returns with a frame, which shows that the entry was no function's, or
  // that the path went on after a call that does not return.
  bool is_balanced = true;
};

// Paths end where they leave `range`. `stated` are the CFI's rules, which alone tell how a fiber
// is linked to its parent.
[[nodiscard]] Trace trace(CodeImage& code, AddressRange range, Address entry, const Rows& stated,
                          const FrameState& at_entry = {});

}  // namespace ocs::arm64

// Derives the unwind rule of each instruction of an arm64 function, by abstract interpretation of
// its registers along every path.
#pragma once

#include "symbolizer/arch/arm64/frame_state.h"
#include "symbolizer/unwind/rows.h"

namespace ocs::arm64 {

struct FrameAnalysis {
  std::vector<Patch> patches;  // `patches` cover the instructions that were reached, in order.
  // `is_balanced` is false if some path returns without popping its frame. Then the entry was not a
  // function's, or the path went on after a call that never returns.
  bool is_balanced = true;
};

// Analyses the paths from `entry` until they leave `range`. `stated` are the CFI's rules, which
// alone tell how a fiber is linked to its parent.
[[nodiscard]] FrameAnalysis analyse_frames(CodeImage& code, AddressRange range, Address entry,
                                           const Rows& stated, const FrameState& at_entry = {});

}  // namespace ocs::arm64

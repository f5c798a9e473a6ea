// Infers whose work an engine runs. Rocq's tactics are values of a monad in continuation-passing
// style, so a tactic has left the stack by the time that the proof engine carries it out.
#pragma once

#include "symbolizer/analysis/components.h"

namespace ocs {

// Finds each sample that is in an engine and in none of its users. If two thirds of its thread's
// nearest samples that show a user show the same one, as does one of the two beside it, its stack
// gains a frame with kInferredPrefix for that user. Only samples in the same marker and the same
// stay in the engine count.
void infer_engine_users(Profile& profile, const std::optional<ComponentRules>& rules);

}  // namespace ocs

// Folded stacks, as FlameGraph and speedscope read them: "root;caller;leaf WEIGHT" on each line. A
// semicolon in a name is written \x3b.
#pragma once

#include "symbolizer/analysis/weights.h"
#include "symbolizer/io/output_file.h"

namespace ocs {

void write_folded(const Profile& profile, Measure measure, const Sink& sink);

// Folded stacks have no times or sampling rate, so a count of 1 is taken for one sample at 999 Hz.
[[nodiscard]] Profile read_folded(std::string_view text, const std::string& title);

}  // namespace ocs

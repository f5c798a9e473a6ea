// Understands the line that `coqc -time` prints after each sentence.
#pragma once

#include <optional>
#include <string>

#include "symbolizer/base/time.h"

namespace ocs {

struct CoqSentence {
  std::size_t offset;  // The sentence's offset in its source file, in bytes.
  std::string text;
  Time duration;
};

// Parses a line such as "Chars 676 - 700 [Require~Import~PeanoNat.] 0.15 secs (0.064u,0.044s)".
[[nodiscard]] std::optional<CoqSentence> parse_coq_time(const std::string& line);

}  // namespace ocs

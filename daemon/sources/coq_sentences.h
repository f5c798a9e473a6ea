// Understands the line that `coqc -time` prints after each sentence.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/model/code_mapping.h"
#include "symbolizer/base/time.h"

namespace ocs {

struct CoqSentence {
  std::size_t offset;  // It is in bytes from the start of the file.
  std::string text;
  Time duration;
};

// Reads "Chars 676 - 700 [Require~Import~PeanoNat.] 0.15 secs (0.064u,0.044s)".
[[nodiscard]] std::optional<CoqSentence> parse_coq_time(const std::string& line);

class CoqSentences {
 public:
  // Reads the file that the process's command line names, if it still runs.
  explicit CoqSentences(Pid pid);

  // Returns "List.v:17 Require Import PeanoNat.". Without the file, it has "@676" for ":17".
  [[nodiscard]] std::string name(const CoqSentence& sentence) const;

 private:
  std::string file_;
  std::vector<std::size_t> line_starts_;
};

}  // namespace ocs

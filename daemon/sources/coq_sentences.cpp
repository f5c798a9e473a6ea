#include "daemon/sources/coq_sentences.h"

#include <algorithm>
#include <sstream>

#include "symbolizer/base/text.h"

namespace ocs {

std::optional<CoqSentence> parse_coq_time(const std::string& line) {
  const std::size_t start = line.find(" [");
  const std::size_t end = line.rfind("] ");
  if (!line.starts_with("Chars ") || end == std::string::npos || start > end) return std::nullopt;
  std::size_t offset = 0;
  double seconds = 0;
  std::string word;
  if (!(std::istringstream(line) >> word >> offset) ||
      !(std::istringstream(line.substr(end + 2)) >> seconds >> word) || word != "secs")
    return std::nullopt;
  return CoqSentence{offset, replace_all(line.substr(start + 2, end - start - 2), "~", " "),
                     static_cast<Time>(std::clamp(seconds, 0.0, 1e9) * kSecond)};
}

}  // namespace ocs

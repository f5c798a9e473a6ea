#include "daemon/sources/coq_sentences.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <sstream>

#include "daemon/linux/proc.h"
#include "symbolizer/base/fd.h"
#include "symbolizer/base/text.h"

namespace ocs {
namespace {

constexpr off_t kMaxCoqFileBytes = 32 << 20;

// We can read any file, and so must not take one that the process's user could not.
std::string read_as_owner(Pid pid, const std::string& name) {
  const Fd file(
      open(fmt::format("/proc/{}/{}/{}", pid, name.starts_with('/') ? "root" : "cwd", name).c_str(),
           O_PATH | O_CLOEXEC));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
      status.st_size > kMaxCoqFileBytes ||
      (status.st_uid != proc::owner(pid) && (status.st_mode & S_IROTH) == 0)) {
    return {};
  }
  return proc::read_file(fmt::format("/proc/self/fd/{}", file.get()));
}

}  // namespace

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

CoqSentences::CoqSentences(Pid pid) {
  std::istringstream arguments(proc::read(pid, "cmdline"));
  std::string last;
  for (std::string argument; std::getline(arguments, argument, '\0'); last = argument) {
    if (argument.ends_with(".v")) file_ = argument;
  }
  // coqc also takes a name without its ending.
  const std::string text = read_as_owner(pid, file_.empty() ? last + ".v" : file_);
  if (text.empty()) return;
  if (file_.empty()) file_ = last + ".v";
  // Coq's offsets do not count a byte order mark.
  const std::size_t first = text.starts_with("\xef\xbb\xbf") ? 3 : 0;
  line_starts_.push_back(0);
  for (std::size_t i = first; i < text.size(); i++) {
    if (text[i] == '\n') line_starts_.push_back(i + 1 - first);
  }
}

std::string CoqSentences::name(const CoqSentence& sentence) const {
  if (line_starts_.empty()) return fmt::format("{}@{} {}", file_, sentence.offset, sentence.text);
  const auto line = std::ranges::upper_bound(line_starts_, sentence.offset) - line_starts_.begin();
  return fmt::format("{}:{} {}", file_, line, sentence.text);
}

}  // namespace ocs

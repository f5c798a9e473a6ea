// Has ELF files read by a process with no privileges, since any user can make us read one by
// running it. A parser that crashes, runs out of memory or takes too long is replaced.
#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "daemon/linux/open_file.h"
#include "daemon/model/parse_messages.h"
#include "daemon/model/statistics.h"
#include "daemon/sandbox/messages.h"
#include "daemon/sandbox/sandbox.h"

namespace ocs {

// Returns whether a parser's reply can be used without further checks.
[[nodiscard]] bool is_sound(const ParseReply& reply, const ParseRequest& request);

// The descriptors that go with a request.
struct ParserInput {
  Fd file{};
  std::vector<Fd> debug_files{};
};

class Parser {
 public:
  explicit Parser(Time timeout) : timeout_(timeout) {}

  // A failure comes back as the reply's `error`, and everything else in the reply has been checked.
  // The descriptors from `open` are closed once they are sent: a file on a hung mount that we held
  // would block the exec of every new helper process.
  [[nodiscard]] ParseReply call(ParseRequest request,
                                const std::function<ParserInput()>& open = nullptr);
  [[nodiscard]] ParseReply call(ParseRequest request, const Fd& file) {
    return call(std::move(request), [&] { return ParserInput{duplicate(file)}; });
  }

  // Any thread may ask for the usage of the parser process.
  [[nodiscard]] ResourceUsage usage() const;

 private:
  Time timeout_;
  std::optional<Sandbox> sandbox_;
  std::atomic<pid_t> pid_ = 0;
};

}  // namespace ocs

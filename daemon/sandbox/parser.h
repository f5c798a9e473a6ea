// Parses ELF files in an unprivileged process, since any user can make ocsampled read a file by
// running it. A parser that crashes, runs out of memory or takes too long is replaced.
#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "daemon/linux/open_file.h"
#include "daemon/model/parse_messages.h"
#include "daemon/model/statistics.h"
#include "daemon/sandbox/parser_input.h"
#include "daemon/sandbox/sandbox.h"

namespace ocs {

// Validates an untrusted reply from the parser, and returns whether it is safe to use.
[[nodiscard]] bool is_sound(const ParseReply& reply, const ParseRequest& request);

class Parser {
 public:
  explicit Parser(Time timeout) : timeout_(timeout) {}

  // Sends a request to the parser, and returns the validated reply, whose `error` reports a
  // failure. The descriptors from `open` are closed once they are sent, as holding a file on a hung
  // mount would block the exec of every new helper process.
  [[nodiscard]] ParseReply call(const ParseRequest& request,
                                const std::function<ParserInput()>& open = nullptr);
  [[nodiscard]] ParseReply call(const ParseRequest& request, const Fd& handle) {
    return call(request, [&] { return ParserInput{open_regular(handle)}; });
  }

  [[nodiscard]] Time timeout() const { return timeout_; }
  // Returns the parser process's CPU time and peak memory. Any thread may call usage().
  [[nodiscard]] ResourceUsage usage() const;

 private:
  Time timeout_;
  std::optional<Sandbox> sandbox_;
  std::atomic<pid_t> pid_ = 0;
  // The file-backed pages that the parser starts with are our own executable and libraries.
  std::atomic<std::uint64_t> shared_bytes_ = 0;
};

}  // namespace ocs

// Has ELF files read by a process with no privileges, since any user can make us read one by
// running it. A parser that crashes, runs out of memory or takes too long is replaced.
#pragma once

#include <atomic>
#include <optional>

#include "daemon/sandbox/messages.h"
#include "daemon/sandbox/sandbox.h"

namespace ocs {

// Whether a reply can be used without further checks.
[[nodiscard]] bool is_sound(const ParseReply& reply, const ParseRequest& request);

class Parser {
 public:
  struct Usage {
    Time cpu_ns = 0;
    std::uint64_t peak_rss_bytes = 0;
  };

  explicit Parser(Time timeout) : timeout_(timeout) {}

  // A failure is the reply's `error`. Everything else in it has been checked. -1 is no descriptor.
  [[nodiscard]] ParseReply call(ParseRequest request, int file = -1,
                                std::span<const Fd> debug_files = {});

  // Any thread may call this.
  [[nodiscard]] Usage usage() const;

 private:
  Time timeout_;
  std::optional<Sandbox> sandbox_;
  std::atomic<pid_t> pid_ = 0;
};

}  // namespace ocs

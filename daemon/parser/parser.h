#pragma once

#include <sys/types.h>

#include <atomic>
#include <optional>

#include "daemon/parser/messages.h"

namespace ocs {

// Has ELF files read by a process with no privileges, since any user can make us read one by
// running it. A parser that crashes, runs out of memory or takes too long is replaced.
class Parser {
 public:
  struct Usage {
    Time cpu_ns = 0;
    std::uint64_t peak_rss_bytes = 0;
  };

  explicit Parser(Time patience) : patience_(patience) {}
  ~Parser() { stop(); }
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;

  // A failure is the reply's `error`. Everything else in it has been checked. -1 is no descriptor.
  [[nodiscard]] ParseReply call(ParseRequest request, int file = -1, int debug_file = -1);

  // Any thread may ask.
  [[nodiscard]] Usage usage() const;

 private:
  void start();
  void stop();

  Time patience_;
  std::optional<Channel> channel_;
  std::atomic<pid_t> pid_ = 0;
};

}  // namespace ocs

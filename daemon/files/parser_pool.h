// Runs the parser processes, each from a thread of its own. Parsing a large file takes hundreds of
// milliseconds, and meanwhile the main thread must go on opening files and reading the ring buffer.
#pragma once

#include <functional>
#include <memory>

#include "daemon/host/host.h"
#include "daemon/sandbox/parser.h"

namespace ocs {

// Files with different ParserKeys never share a parser. So a file that compromises its parser
// cannot falsify another user's stacks, and a slow file or a hung mount delays nobody else's files.
struct ParserKey {
  Writers writers;
  std::uint64_t remote_device = 0;  // The device of a network or FUSE mount, or 0 for a local file.

  bool operator==(const ParserKey&) const = default;
};

class ParserPool {
 public:
  // A job runs on its parser's thread. Its result, if any, goes to take_results().
  using Job = std::function<std::optional<ParseResult>(Parser&)>;

  explicit ParserPool(Time timeout);
  // The destructor does not wait for the jobs that are running.
  ~ParserPool();
  ParserPool(const ParserPool&) = delete;
  ParserPool& operator=(const ParserPool&) = delete;

  // Queues a job. The jobs of one ParserKey run one at a time, urgent ones first, then in order.
  void submit(ParserKey key, Job job, bool urgent = false);
  // Returns a descriptor that is readable while there are results to take.
  [[nodiscard]] int fd() const;
  [[nodiscard]] std::vector<ParseResult> take_results();
  [[nodiscard]] ResourceUsage usage() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace ocs

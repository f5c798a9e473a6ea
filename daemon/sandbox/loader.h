// Calls the parser from a thread of its own. A large file takes hundreds of milliseconds, and
// meanwhile the main thread must go on opening files and emptying the ring buffer. The queue holds
// a few jobs for each open file.
//
// Files with other writers get another parser process, so that a file that takes its parser over
// cannot falsify the tables or the names of another user's files.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "daemon/model/code_mapping.h"
#include "daemon/sandbox/parser.h"

namespace ocs {

class Loader {
 public:
  using Job = std::function<ParseReply(Parser&)>;
  using OnReply = std::function<void(ParseReply)>;

  explicit Loader(Time timeout);
  // It does not wait for the job that is running.
  ~Loader();
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  // Urgent jobs run before the others, and each kind in order. The first starts the thread.
  void submit(Writers writers, Job job, OnReply then, bool urgent = false);
  // This descriptor is readable when jobs have finished.
  [[nodiscard]] int fd() const;
  // Runs the `then` of each finished job, and returns whether there were any.
  bool collect();
  [[nodiscard]] bool busy() const { return !waiting_.empty(); }
  [[nodiscard]] Parser::Usage usage() const;

 private:
  struct Queue;
  static void work(const std::shared_ptr<Queue>& queue);

  std::shared_ptr<Queue> queue_;
  std::map<std::uint64_t, OnReply> waiting_;  // They are keyed by the number of the job.
  std::uint64_t submitted_ = 0;
  bool started_ = false;
};

}  // namespace ocs

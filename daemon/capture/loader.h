#pragma once

#include <functional>
#include <map>
#include <memory>

#include "daemon/parser/parser.h"

namespace ocs {

// Calls the parser from a thread of its own. A large file takes hundreds of milliseconds, and
// meanwhile the main thread must go on opening files and emptying the ring buffer. The queue holds
// a few jobs for each open file.
class Loader {
 public:
  using Job = std::function<ParseReply(Parser&)>;
  using Then = std::function<void(ParseReply)>;

  explicit Loader(Time patience);
  // Does not wait for the job in hand.
  ~Loader();
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  // Urgent jobs run before the others, and each kind in order. The first starts the thread.
  void submit(Job job, Then then, bool urgent = false);
  // Readable when jobs have finished.
  [[nodiscard]] int fd() const;
  // Runs their `then`, and says whether there were any.
  bool collect();
  [[nodiscard]] bool busy() const { return !waiting_.empty(); }
  [[nodiscard]] Parser::Usage usage() const;

 private:
  struct Mailbox;
  static void work(const std::shared_ptr<Mailbox>& mailbox);

  std::shared_ptr<Mailbox> mailbox_;
  std::map<std::uint64_t, Then> waiting_;  // By the number of the job.
  std::uint64_t submitted_ = 0;
  bool started_ = false;
};

}  // namespace ocs

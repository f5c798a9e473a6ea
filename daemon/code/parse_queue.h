// Sends jobs to the sandboxed ELF parsers, and runs a callback when each job has finished.
#pragma once

#include "daemon/host/host.h"

namespace ocs {

class ParseQueue {
 public:
  using OnReply = std::function<void(ParseReply)>;

  explicit ParseQueue(Host& host) : host_(host) {}

  void submit(ParseRequest request, OnReply then, bool urgent = false) {
    waiting_[++submitted_] = std::move(then);
    host_.parse({submitted_, std::move(request), urgent});
  }

  // Runs the callback of each finished job, and returns whether there were any.
  bool collect() {
    if (!busy()) return false;
    std::vector<ParseResult> results = host_.take_parse_results();
    for (auto& [number, reply] : results) waiting_.extract(number).mapped()(std::move(reply));
    return !results.empty();
  }

  [[nodiscard]] bool busy() const { return !waiting_.empty(); }

 private:
  Host& host_;
  std::map<std::uint64_t, OnReply> waiting_;  // The callbacks of unfinished jobs, by job number.
  std::uint64_t submitted_ = 0;
};

}  // namespace ocs

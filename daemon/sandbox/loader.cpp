#include "daemon/sandbox/loader.h"

#include <sys/eventfd.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

namespace ocs {

constexpr std::size_t kMaxParsers = 8;

struct Loader::Queue {
  explicit Queue(Time parser_timeout) : timeout(parser_timeout) {}

  // Returns the parser for such files, which is now the most recently used.
  Parser& parser_for(Writers writers) {
    const auto found = std::ranges::find(parsers, writers, &decltype(parsers)::value_type::first);
    if (found == parsers.end()) {
      parsers.emplace_front(writers, timeout);
    } else {
      parsers.splice(parsers.begin(), parsers, found);
    }
    return parsers.front().second;
  }

  Time timeout;
  std::list<std::pair<Writers, Parser>> parsers;
  Fd ready{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::mutex mutex;
  std::condition_variable changed;
  // Urgent jobs sort first, then by number.
  std::map<std::pair<bool, std::uint64_t>, std::pair<Writers, Job>> jobs;
  std::vector<std::pair<std::uint64_t, ParseReply>> replies;
  bool closed = false;
};

Loader::Loader(Time timeout) : queue_(std::make_shared<Queue>(timeout)) {
  if (!queue_->ready) throw system_error("cannot create an eventfd");
}

Loader::~Loader() {
  const std::lock_guard lock(queue_->mutex);
  queue_->closed = true;
  queue_->changed.notify_one();
}

void Loader::work(const std::shared_ptr<Queue>& queue) {
  std::unique_lock lock(queue->mutex);
  while (true) {
    queue->changed.wait(lock, [&] { return queue->closed || !queue->jobs.empty(); });
    if (queue->closed) return;
    const auto job = queue->jobs.extract(queue->jobs.begin());
    Parser& parser = queue->parser_for(job.mapped().first);
    // A parser that is started again reads its files again as it needs them.
    decltype(queue->parsers) retired;
    if (queue->parsers.size() > kMaxParsers)
      retired.splice(retired.end(), queue->parsers, std::prev(queue->parsers.end()));
    lock.unlock();
    retired.clear();
    ParseReply reply = job.mapped().second(parser);
    lock.lock();
    queue->replies.emplace_back(job.key().second, std::move(reply));
    eventfd_write(queue->ready.get(), 1);
  }
}

void Loader::submit(Writers writers, Job job, OnReply then, bool urgent) {
  if (!std::exchange(started_, true)) std::thread(work, queue_).detach();
  waiting_[++submitted_] = std::move(then);
  const std::lock_guard lock(queue_->mutex);
  queue_->jobs[{!urgent, submitted_}] = {writers, std::move(job)};
  queue_->changed.notify_one();
}

int Loader::fd() const { return queue_->ready.get(); }

Parser::Usage Loader::usage() const {
  const std::lock_guard lock(queue_->mutex);
  Parser::Usage total;
  for (const auto& [writers, parser] : queue_->parsers) {
    const Parser::Usage usage = parser.usage();
    total.cpu_ns += usage.cpu_ns;
    total.peak_rss_bytes += usage.peak_rss_bytes;
  }
  return total;
}

bool Loader::collect() {
  if (!busy()) return false;
  std::vector<std::pair<std::uint64_t, ParseReply>> replies;
  {
    const std::lock_guard lock(queue_->mutex);
    eventfd_t count = 0;
    eventfd_read(fd(), &count);
    replies.swap(queue_->replies);
  }
  for (auto& [number, reply] : replies) {
    const OnReply then = std::move(waiting_.extract(number).mapped());
    if (then) then(std::move(reply));
  }
  return !replies.empty();
}

}  // namespace ocs

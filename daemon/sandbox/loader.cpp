#include "daemon/sandbox/loader.h"

#include <sys/eventfd.h>

#include <condition_variable>
#include <mutex>
#include <thread>

namespace ocs {

struct Loader::Queue {
  explicit Queue(Time timeout) : parser(timeout) {}

  Parser parser;
  Fd ready{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::pair<bool, std::uint64_t>, Job> jobs;  // Urgent jobs sort first, then by number.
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
    lock.unlock();
    ParseReply reply = job.mapped()(queue->parser);
    lock.lock();
    queue->replies.emplace_back(job.key().second, std::move(reply));
    eventfd_write(queue->ready.get(), 1);
  }
}

void Loader::submit(Job job, OnReply then, bool urgent) {
  if (!std::exchange(started_, true)) std::thread(work, queue_).detach();
  waiting_[++submitted_] = std::move(then);
  const std::lock_guard lock(queue_->mutex);
  queue_->jobs[{!urgent, submitted_}] = std::move(job);
  queue_->changed.notify_one();
}

int Loader::fd() const { return queue_->ready.get(); }

Parser::Usage Loader::usage() const { return queue_->parser.usage(); }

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

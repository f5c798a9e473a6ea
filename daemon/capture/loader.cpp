#include "daemon/capture/loader.h"

#include <sys/eventfd.h>

#include <condition_variable>
#include <mutex>
#include <thread>

namespace ocs {

struct Loader::Mailbox {
  explicit Mailbox(Time patience) : parser(patience) {}

  Parser parser;
  Fd bell{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::pair<bool, std::uint64_t>, Job> jobs;  // By whether it can wait, and its number.
  std::vector<std::pair<std::uint64_t, ParseReply>> replies;
  bool closed = false;
};

Loader::Loader(Time patience) : mailbox_(std::make_shared<Mailbox>(patience)) {
  if (!mailbox_->bell) throw system_error("cannot create an eventfd");
}

Loader::~Loader() {
  const std::lock_guard lock(mailbox_->mutex);
  mailbox_->closed = true;
  mailbox_->changed.notify_one();
}

void Loader::work(const std::shared_ptr<Mailbox>& mailbox) {
  std::unique_lock lock(mailbox->mutex);
  while (true) {
    mailbox->changed.wait(lock, [&] { return mailbox->closed || !mailbox->jobs.empty(); });
    if (mailbox->closed) return;
    const auto job = mailbox->jobs.extract(mailbox->jobs.begin());
    lock.unlock();
    ParseReply reply = job.mapped()(mailbox->parser);
    lock.lock();
    mailbox->replies.emplace_back(job.key().second, std::move(reply));
    eventfd_write(mailbox->bell.get(), 1);
  }
}

void Loader::submit(Job job, Then then, bool urgent) {
  if (!std::exchange(started_, true)) std::thread(work, mailbox_).detach();
  waiting_[++submitted_] = std::move(then);
  const std::lock_guard lock(mailbox_->mutex);
  mailbox_->jobs[{!urgent, submitted_}] = std::move(job);
  mailbox_->changed.notify_one();
}

int Loader::fd() const { return mailbox_->bell.get(); }

Parser::Usage Loader::usage() const { return mailbox_->parser.usage(); }

bool Loader::collect() {
  if (!busy()) return false;
  std::vector<std::pair<std::uint64_t, ParseReply>> replies;
  {
    const std::lock_guard lock(mailbox_->mutex);
    eventfd_t rings = 0;
    eventfd_read(fd(), &rings);
    replies.swap(mailbox_->replies);
  }
  for (auto& [number, reply] : replies) {
    const Then then = std::move(waiting_.extract(number).mapped());
    if (then) then(std::move(reply));
  }
  return !replies.empty();
}

}  // namespace ocs

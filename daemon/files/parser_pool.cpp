#include "daemon/files/parser_pool.h"

#include <sys/eventfd.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "daemon/linux/requirements.h"

namespace ocs {

// The worker threads share ownership of State, as a stuck thread can outlive the ParserPool.
class ParserPool::State : public std::enable_shared_from_this<State> {
 public:
  struct Worker {
    Worker(ParserKey own_key, Time timeout) : key(own_key), parser(timeout) {}

    const ParserKey key;
    Parser parser;
    Job job;  // A worker that is idle has no job.
    bool retired = false;
    std::condition_variable woken;
  };

  explicit State(Time timeout) : timeout_(timeout) {}

  // Gives each queued job to the worker for its ParserKey, if that is idle or can be started.
  void dispatch() {
    for (auto entry = queue.begin(); entry != queue.end();) {
      auto& [key, job] = entry->second;
      auto worker = std::ranges::find(workers, key, &Worker::key);
      if (worker == workers.end() && make_room_for(key)) worker = start_worker(key);
      if (worker == workers.end() || (*worker)->job) {
        ++entry;
        continue;
      }
      (*worker)->job = std::move(job);
      (*worker)->woken.notify_one();
      workers.splice(workers.end(), workers, worker);
      entry = queue.erase(entry);
    }
  }

  static void retire(Worker& worker) {
    worker.retired = true;
    worker.woken.notify_one();
  }

  using Workers = std::list<std::shared_ptr<Worker>>;

  std::mutex mutex;
  const Fd ready{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  // The queued jobs, urgent ones first, and otherwise in the order of submission.
  std::map<std::pair<bool, std::uint64_t>, std::pair<ParserKey, Job>> queue;
  std::uint64_t submitted = 0;
  Workers workers;  // The least recently used worker comes first.
  std::vector<ParseResult> results;

 private:
  static constexpr std::size_t kMaxWorkers = 8;
  static constexpr std::ptrdiff_t kMaxBusyForOwner = 3;

  // Root's local files, which every program needs, get a worker even if all the others are busy.
  bool make_room_for(const ParserKey& key) {
    const bool is_essential = key == ParserKey{};
    const auto is_busy_for_owner = [&](const auto& worker) {
      return worker->job && worker->key.writers.owner == key.writers.owner;
    };
    if (!is_essential && std::ranges::count_if(workers, is_busy_for_owner) >= kMaxBusyForOwner)
      return false;
    if (workers.size() < kMaxWorkers) return true;
    const auto idle =
        std::ranges::find_if(workers, [](const auto& worker) { return !worker->job; });
    if (idle == workers.end()) return is_essential;
    // Evicting an idle parser loses nothing, as its successor loads files again when it needs them.
    retire(**idle);
    workers.erase(idle);
    return true;
  }

  Workers::iterator start_worker(const ParserKey& key) {
    const auto worker = std::make_shared<Worker>(key, timeout_);
    std::thread(&State::work, shared_from_this(), worker).detach();
    return workers.insert(workers.end(), worker);
  }

  // Runs a worker's jobs. The thread must outlive its parser process, which PR_SET_PDEATHSIG kills
  // when the thread ends.
  void work(const std::shared_ptr<Worker>& worker) {
    drop_unneeded_capabilities(/*will_open_events=*/false);
    for (std::unique_lock lock(mutex);;) {
      worker->woken.wait(lock, [&] { return worker->retired || worker->job; });
      if (worker->retired) return;
      lock.unlock();
      std::optional<ParseResult> result = worker->job(worker->parser);
      lock.lock();
      worker->job = nullptr;
      if (result) {
        results.push_back(std::move(*result));
        eventfd_write(ready.get(), 1);
      }
      dispatch();
    }
  }

  Time timeout_;
};

ParserPool::ParserPool(Time timeout) : state_(std::make_shared<State>(timeout)) {
  if (!state_->ready) throw system_error("cannot create an eventfd");
}

ParserPool::~ParserPool() {
  const std::lock_guard lock(state_->mutex);
  state_->queue.clear();
  for (const auto& worker : state_->workers) State::retire(*worker);
  state_->workers.clear();
}

void ParserPool::submit(ParserKey key, Job job, bool urgent) {
  const std::lock_guard lock(state_->mutex);
  state_->queue[{!urgent, ++state_->submitted}] = {key, std::move(job)};
  state_->dispatch();
}

int ParserPool::fd() const { return state_->ready.get(); }

std::vector<ParseResult> ParserPool::take_results() {
  const std::lock_guard lock(state_->mutex);
  eventfd_t count = 0;
  eventfd_read(fd(), &count);
  return std::exchange(state_->results, {});
}

ResourceUsage ParserPool::usage() const {
  const std::lock_guard lock(state_->mutex);
  ResourceUsage total;
  for (const auto& worker : state_->workers) total += worker->parser.usage();
  return total;
}

}  // namespace ocs

#include "daemon/service/collector.h"

#include <fmt/core.h>
#include <malloc.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include "daemon/linux/capabilities.h"
#include "daemon/linux/signals.h"
#include "daemon/log/log.h"
#include "daemon/session/session.h"
#include "symbolizer/base/text.h"

namespace ocs {
namespace {

// With the time that a write takes, a bucket stays under ten seconds.
constexpr Time kBucket = 9500 * kMillisecond;
// A bucket lasts at least this long, however often clients ask for a flush.
constexpr Time kShortestBucket = 200 * kMillisecond;
constexpr Time kIdleWrite = 600 * kSecond;
constexpr Time kCheckInterval = 60 * kSecond;
constexpr Time kTrimInterval = 60 * kSecond;

class Collector {
 public:
  Collector(const Config& config, const std::string& state_directory)
      : config_(config), session_(config.settings) {
    drop_loading_capabilities();
    session_.follow_all();
    session_.start();
    history_.emplace(history_path(state_directory), config.retention);
  }

  void run(const StopSignals& signals, Channel& control) {
    sd_notify(0, "READY=1");
    log::info(fmt::format("ocsampled: sampling all OCaml processes at {} Hz",
                          config_.settings.frequency));
    const std::array fds = {signals.fd(), control.fd()};
    bool going = true;
    for (auto signal = signals.take(); going && (!signal || signal->number == SIGHUP);
         signal = signals.take()) {
      going = session_.work(fds, next_batch());
      while (control.has_input()) take_command(control);
      if (now() >= next_batch()) store();
    }
    store(true);
    history_->close();
  }

 private:
  [[nodiscard]] Time next_batch() const {
    return last_batch_ + (waiting_.empty() ? kBucket : kShortestBucket);
  }

  void take_command(Channel& control) {
    const auto command = static_cast<CollectorCommand>(control.receive(1, now())[0]);
    if (command == CollectorCommand::kCheck && now() >= next_check_) {
      history_->check();
      next_check_ = now() + kCheckInterval;
    }
    for (Fd& fd : control.take_fds()) {
      if (command == CollectorCommand::kFlush) {
        waiting_.emplace_back(std::move(fd));
      } else {
        answer(Connection(std::move(fd)));
      }
    }
  }

  std::vector<History::Loss> new_losses(Time from) {
    std::vector<History::Loss> losses;
    const Statistics statistics = session_.statistics();
    const ocs_counters& counters = statistics.kernel;
    const std::uint64_t lost = counters.lost_weight + counters.missed_processes;
    if (std::exchange(lost_, lost) != lost) losses.push_back({from, "some were lost to overload"});
    if (std::exchange(throttles_, statistics.throttles) != statistics.throttles)
      losses.push_back({from, "the kernel throttled the timer"});
    // This collector ends when a CPU comes online, which it can take a bucket to notice.
    if (statistics.cpu_starts != 0)
      losses.push_back({from - std::min(from, kBucket), "a CPU came online, and had no timer"});
    for (const std::uint32_t owner : session_.take_owners_of_unexamined())
      losses.push_back({from, "a program, which may have been OCaml, could not be read", owner});
    for (const auto& [process, since, times] : session_.check_cpu_times()) {
      if (times.sampled > times.counted) continue;
      // The share is rounded, so that a lasting difference is one gap.
      const double tenths =
          std::round(10 * static_cast<double>(times.sampled) / static_cast<double>(times.counted));
      losses.push_back(
          {since,
           printable(fmt::format("process {} ({}) has samples for about {:.0f}% of the "
                                 "CPU time that the kernel counted",
                                 process->pid, process->program, 10 * std::min(tenths, 9.0))),
           process->owner.value_or(0)});
    }
    return losses;
  }

  void store(bool last = false) {
    const Time from = std::exchange(last_batch_, now());
    sd_notify(0, "WATCHDOG=1");
    using Kind = Session::BatchKind;
    const Kind kind = waiting_.empty() ? Kind::kRoutine : Kind::kForClient;
    const Batch batch = session_.take_batch(last ? Kind::kLast : kind);
    const std::vector<History::Loss> losses = new_losses(from);
    // Skip empty batches, so that an idle machine does not write to disk.
    if (!batch.processes.empty() || !losses.empty() || last || !waiting_.empty() ||
        !history_->state().pause.empty() ||
        now() >= last_write_ + std::min(kIdleWrite, config_.retention.max_age)) {
      history_->add(batch, losses);
      last_write_ = now();
    } else if (history_->state().in_log) {
      history_->checkpoint();
    }
    // Memory that is given back has to be faulted in again for the next batch.
    if (now() >= next_trim_) {
      malloc_trim(0);
      next_trim_ = now() + kTrimInterval;
    }
    for (const Connection& client : std::exchange(waiting_, {})) answer(client);
  }

  void answer(const Connection& client) const {
    const History::State& state = history_->state();
    try {
      client.send(
          {{"type", "status"},
           {"version", kProtocolVersion},
           {"release", OCSAMPLED_VERSION},
           {"frequency", config_.settings.frequency},
           {"sampling", session_.timers_running()},
           {"history",
            {{"paused", state.pause.empty() ? nlohmann::json() : nlohmann::json(state.pause)},
             {"readable", state.readable},
             {"behind", session_.is_behind()},
             {"start_ms", state.start / kMillisecond},
             {"bytes", state.bytes},
             {"max_age_ms", config_.retention.max_age / kMillisecond},
             {"max_bytes", config_.retention.max_bytes}}}},
          {}, 0);
    } catch (const Error&) {
      log::debug("a worker has left without its answer");
    }
  }

  const Config& config_;
  Session session_;
  std::optional<History> history_;
  std::vector<Connection> waiting_;  // These workers wait for the next batch.
  Time last_batch_ = now();
  Time last_write_ = now();
  Time next_check_ = 0;
  Time next_trim_ = 0;
  std::uint64_t lost_ = 0;
  std::uint64_t throttles_ = 0;
};

}  // namespace

void run_collector(const Config& config, const std::string& state_directory, Channel& control) {
  const StopSignals signals;
  Collector(config, state_directory).run(signals, control);
}

nlohmann::json ask_collector(const Channel& control, CollectorCommand command) try {
  constexpr Time kAnswerTimeout = 90 * kSecond;
  auto [ours, theirs] = socket_pair(SOCK_STREAM);
  control.send(std::string(1, static_cast<char>(command)), now() + kAnswerTimeout,
               std::array{theirs.get()});
  theirs = Fd();
  return Connection(std::move(ours)).receive(kAnswerTimeout).fields;
} catch (const Error& error) {
  throw Error(fmt::format("the service's sampler does not answer: {}", error.what()),
              "try again, and see journalctl -u ocsampled");
}

}  // namespace ocs

#include "daemon/service/supervisor.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

#include <filesystem>

#include "daemon/linux/capabilities.h"
#include "daemon/linux/child.h"
#include "daemon/linux/requirements.h"
#include "daemon/linux/signals.h"
#include "daemon/log/log.h"
#include "daemon/service/collector.h"
#include "daemon/service/serve.h"

namespace ocs {
namespace {

struct Quota {
  std::size_t for_a_user;
  std::size_t in_all;
  unsigned seconds;  // The worker is killed after this long.
};
// These are in the order of Request::Type.
constexpr std::array<Quota, 4> kQuotas = {
    {{16, 64, 120}, {8, 24, 600}, {4, 8, 5 * 3600}, {1, 2, 600}}};

// A collector that fails sooner than this would only fail again.
constexpr Time kHealthyRun = 10 * kSecond;

Fd lock_directory(const std::string& path) {
  std::error_code ignored;
  std::filesystem::create_directories(path, ignored);
  Fd fd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!fd) throw system_error("cannot open " + path, "choose another --state-dir");
  // The processes of a service that was just killed take a moment to follow it.
  for (const Time deadline = now() + 3 * kSecond; flock(fd.get(), LOCK_EX | LOCK_NB) != 0;
       usleep(20'000)) {
    if (now() > deadline)
      throw Error("another service keeps its history in " + path,
                  "stop it, or choose another --state-dir");
  }
  return fd;
}

class Supervisor {
 public:
  explicit Supervisor(const ServiceOptions& options)
      : options_(options), config_(read_config(options.config)) {
    require_usable_system();
    listener_.emplace(listen_at(options.socket));
    umask(077);
    lock_ = lock_directory(options.state_directory);
    raise_own_limits();
    auto [ours, theirs] = socket_pair(SOCK_DGRAM);
    control_.emplace(std::move(ours));
    commands_.emplace(std::move(theirs));
    start_collector();
  }

  int run() {
    while (!stopping_ || !children_.empty()) {
      std::vector<int> fds = listener_ ? listener_->fds() : std::vector<int>();
      fds.push_back(signals_.fd());
      for (const Helper& child : children_) fds.push_back(child.exit.get());
      wait_for_input(fds, listener_ ? listener_->deadline() : kForever);
      while (const auto signal = signals_.take()) signal->number == SIGHUP ? reload() : stop();
      reap();
      if (!listener_) continue;
      clients_ = listener_->accept_requests();
      while (!clients_.empty()) {
        ClientRequest client = std::move(clients_.back());
        clients_.pop_back();
        serve(client);
      }
    }
    return status_;
  }

 private:
  struct Helper {
    pid_t pid;
    Fd exit;
    std::optional<Request::Type> serves;  // The collector has none.
    uid_t user;
  };

  // This process has one thread, so a child can go on without an exec.
  void fork_helper(const char* name, std::optional<Request::Type> serves, uid_t user,
                   const std::function<void()>& work) {
    const pid_t parent = getpid();
    const pid_t pid = fork();
    if (pid < 0) throw system_error("the service cannot start a process", "try again later");
    if (pid > 0) {
      children_.push_back({pid, watch_exit(static_cast<Pid>(pid)), serves, user});
      return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, name);
    listener_.reset();
    clients_.clear();
    children_.clear();
    std::_Exit(log::exit_status_of([&] {
      if (getppid() == parent) work();
      return 0;
    }));
  }

  void start_collector() {
    collector_start_ = now();
    fork_helper("ocsampled-hist", std::nullopt, 0,
                [&] { run_collector(config_, options_.state_directory, *commands_); });
  }

  void answer(const ClientRequest& client) const {
    if (client.request.client != 0 && client.request.client != client.pid) {
      throw Error("the service is in another PID namespace, where process ids mean other processes",
                  "record from outside the container, or with sudo");
    }
    if (client.request.type == Request::Type::kRecord) return serve_recording(client);
    if (client.request.type == Request::Type::kHeap) return serve_heap(client);
    drop_all_capabilities();
    if (client.request.type == Request::Type::kExport)
      return serve_export(client, config_.is_reader(client.user), options_.state_directory,
                          *control_);
    client.connection.send(ask_collector(*control_, CollectorCommand::kStatus));
  }

  void serve(const ClientRequest& client) try {
    const Request::Type type = client.request.type;
    const Quota& quota = kQuotas.at(static_cast<std::size_t>(type));
    std::size_t all = 0;
    std::size_t own = 0;
    for (const Helper& child : children_) {
      all += child.serves == type ? 1U : 0U;
      own += child.serves == type && child.user == client.user ? 1U : 0U;
    }
    if (own >= quota.for_a_user || all >= quota.in_all) {
      throw Error(
          fmt::format(
              "the service is busy: it serves {} such requests at once for a user, and {} in all",
              quota.for_a_user, quota.in_all),
          "try again when one has ended");
    }
    fork_helper("ocsampled-serve", type, client.user, [&] {
      commands_.reset();
      alarm(quota.seconds);
      try {
        answer(client);
        client.connection.send({{"type", "end"}});
      } catch (const Error& error) {
        reject(client, error);
      }
    });
  } catch (const Error& error) {
    reject(client, error);
  }

  void note_collectors_end(int status) {
    if (WIFSIGNALED(status))
      log::warning(
          Error(fmt::format("the sampling process was killed by signal {}", WTERMSIG(status))));
    const bool early = status != 0 && now() < collector_start_ + kHealthyRun;
    early_deaths_ = early ? early_deaths_ + 1 : 0;
    if (early && (WIFEXITED(status) || early_deaths_ == 3)) status_ = 1;
  }

  void reap() {
    bool restart = false;
    std::erase_if(children_, [&](const Helper& child) {
      int status = 0;
      if (waitpid(child.pid, &status, WNOHANG) == 0) return false;
      if (!child.serves) {
        restart = true;
        note_collectors_end(status);
      }
      return true;
    });
    if (status_ != 0) stop();
    if (restart && !stopping_) start_collector();
  }

  // The collector stores what it has, and its successor starts with the new settings.
  void reload() {
    try {
      config_ = read_config(options_.config);
    } catch (const Error& error) {
      log::warning(Error(fmt::format("{}; the old settings stay", error.what()), error.hint()));
      return;
    }
    for (const Helper& child : children_) {
      if (!child.serves) kill(child.pid, SIGTERM);
    }
  }

  // A recording still gets to send its profile.
  void stop() {
    if (std::exchange(stopping_, true)) return;
    sd_notify(0, "STOPPING=1");
    listener_.reset();
    for (const Helper& child : children_)
      kill(child.pid, !child.serves || child.serves == Request::Type::kRecord ? SIGTERM : SIGKILL);
  }

  const ServiceOptions& options_;
  const StopSignals signals_;
  Config config_;
  std::optional<Listener> listener_;
  Fd lock_;
  std::optional<Channel> control_;   // Workers write their commands here,
  std::optional<Channel> commands_;  // and the collector reads them here.
  std::vector<ClientRequest> clients_;
  std::vector<Helper> children_;
  Time collector_start_ = 0;
  int early_deaths_ = 0;
  bool stopping_ = false;
  int status_ = 0;
};

}  // namespace

int run_service(const ServiceOptions& options) {
  // SIGHUP must reload the settings under nohup too.
  for (const int number : {SIGHUP, SIGCHLD}) std::ignore = std::signal(number, SIG_DFL);
  return Supervisor(options).run();
}

}  // namespace ocs

// Takes over the signals that would end or suspend us at a bad moment.
#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <optional>

#include "symbolizer/base/error.h"
#include "symbolizer/base/fd.h"

namespace ocs {

// Receives termination signals through a signalfd, so that the profile is still written after one.
class StopSignals {
 public:
  struct Signal {
    int number;
    bool from_keyboard;  // A signal from the keyboard went to the whole foreground process group.
  };

  StopSignals() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int number : {SIGINT, SIGQUIT, SIGTERM}) sigaddset(&signals, number);
    struct sigaction hangup {};
    sigaction(SIGHUP, nullptr, &hangup);
    // Under nohup, SIGHUP stays ignored.
    if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);
    fd_ = Fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!fd_) throw system_error("cannot watch for signals");
    // With SIGPIPE and SIGXFSZ blocked, a failed write returns an error instead of killing us.
    for (const int number : {SIGPIPE, SIGXFSZ}) sigaddset(&signals, number);
    sigprocmask(SIG_BLOCK, &signals, &original_mask_);
  }

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] const sigset_t& original_mask() const { return original_mask_; }

  [[nodiscard]] std::optional<Signal> take() const {
    signalfd_siginfo info{};
    if (read(fd(), &info, sizeof info) != sizeof info) return std::nullopt;
    const auto number = static_cast<int>(info.ssi_signo);
    return Signal{number, info.ssi_code == SI_KERNEL && number != SIGHUP};
  }

 private:
  Fd fd_;
  sigset_t original_mask_{};
};

// Defers Ctrl-Z for the calling thread, and for the threads and processes that it starts meanwhile.
class SuspensionGuard {
 public:
  SuspensionGuard() { change_mask(SIG_BLOCK); }
  ~SuspensionGuard() { change_mask(SIG_UNBLOCK); }
  SuspensionGuard(const SuspensionGuard&) = delete;
  SuspensionGuard& operator=(const SuspensionGuard&) = delete;

  [[nodiscard]] static bool is_deferring() {
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGTSTP) == 1;
  }

  // Suspends the process now if a Ctrl-Z has been deferred.
  static void let_through() {
    change_mask(SIG_UNBLOCK);
    change_mask(SIG_BLOCK);
  }

 private:
  static void change_mask(int how) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTSTP);
    pthread_sigmask(how, &signals, nullptr);
  }
};

}  // namespace ocs

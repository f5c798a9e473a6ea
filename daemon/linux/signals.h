// Turns the signals that ask a program to stop into events, so that none can cost a profile.
#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <optional>

#include "symbolizer/base/error.h"
#include "symbolizer/base/fd.h"

namespace ocs {

class StopSignals {
 public:
  struct Signal {
    int number;
    bool from_keyboard;  // Then the whole foreground process group has had it.
  };

  StopSignals() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int number : {SIGINT, SIGQUIT, SIGTERM}) sigaddset(&signals, number);
    struct sigaction hangup {};
    sigaction(SIGHUP, nullptr, &hangup);
    if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // nohup ignores it.
    fd_ = Fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!fd_) throw system_error("cannot watch for signals");
    // A failed write reports these as errors.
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

}  // namespace ocs

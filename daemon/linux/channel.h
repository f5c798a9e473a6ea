// One end of a Unix socket. Every call throws if the other end has gone, or at its deadline.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "daemon/linux/clock.h"
#include "symbolizer/base/fd.h"

namespace ocs {

class Channel {
 public:
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}

  // Sends all of `bytes`. Any `fds` are passed with the first byte, by SCM_RIGHTS.
  void send(std::string_view bytes, Time deadline, std::span<const int> fds = {}) const;
  [[nodiscard]] std::string receive(std::size_t size, Time deadline);
  // Receives one line, and returns it without its line feed.
  [[nodiscard]] std::string receive_line(std::size_t max_size, Time deadline);
  // Returns the file descriptors that the peer passed with the bytes received so far.
  [[nodiscard]] std::vector<Fd> take_fds() { return std::exchange(fds_, {}); }

  [[nodiscard]] int fd() const { return socket_.get(); }
  // Returns whether the socket has input that can be read without blocking.
  [[nodiscard]] bool has_input() const;
  [[nodiscard]] bool has_room() const;

 private:
  void wait(short events, Time deadline) const;
  void fill(Time deadline);

  Fd socket_;
  std::string buffer_;
  std::vector<Fd> fds_;
};

[[nodiscard]] std::pair<Fd, Fd> socket_pair(int type);

[[nodiscard]] bool is_readable(int fd);
// Waits until one of the descriptors is readable, or the deadline.
void wait_for_input(std::span<const int> fds, Time deadline);

}  // namespace ocs

#include "daemon/linux/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "symbolizer/base/error.h"

namespace ocs {
namespace {

constexpr std::size_t kMaxFds = 10;
using Control =
    std::array<cmsghdr, 1 + (kMaxFds * sizeof(int) + sizeof(cmsghdr) - 1) / sizeof(cmsghdr)>;

int milliseconds_until(Time deadline) {
  const Time left = deadline - std::min(deadline, now());
  return static_cast<int>((std::min(left, 3600 * kSecond) + kMillisecond - 1) / kMillisecond);
}

}  // namespace

void Channel::wait(short events, Time deadline) const {
  for (pollfd watched{fd(), events, 0}; poll(&watched, 1, milliseconds_until(deadline)) <= 0;) {
    if (now() >= deadline) throw Error("it took too long");
  }
}

void Channel::send(std::string_view bytes, Time deadline, std::span<const int> fds) const {
  while (!bytes.empty()) {
    iovec data{const_cast<char*>(bytes.data()), bytes.size()};
    Control control{};
    msghdr message{};
    message.msg_iov = &data;
    message.msg_iovlen = 1;
    if (!fds.empty()) {
      control[0] = {CMSG_LEN(fds.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
      std::memcpy(CMSG_DATA(control.data()), fds.data(),
                  std::min(fds.size(), kMaxFds) * sizeof(int));
      message.msg_control = control.data();
      message.msg_controllen = CMSG_SPACE(fds.size_bytes());
    }
    if (const ssize_t sent = sendmsg(fd(), &message, MSG_DONTWAIT | MSG_NOSIGNAL); sent >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(sent));
      fds = {};
    } else if (errno == EAGAIN) {
      wait(POLLOUT, deadline);
    } else {
      throw Error("it has stopped");
    }
  }
}

void Channel::fill(Time deadline) {
  wait(POLLIN, deadline);
  std::array<char, 64 << 10> piece;
  iovec data{piece.data(), piece.size()};
  Control control{};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = CMSG_LEN(kMaxFds * sizeof(int));
  const ssize_t size = recvmsg(fd(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size <= 0) throw Error("it has stopped");
  buffer_.append(piece.data(), static_cast<std::size_t>(size));
  if (message.msg_controllen == 0 || control[0].cmsg_type != SCM_RIGHTS) return;
  std::array<int, kMaxFds> fds{};
  std::memcpy(fds.data(), CMSG_DATA(control.data()), sizeof fds);
  fds_.clear();
  for (const int received : std::span(fds).first((control[0].cmsg_len - CMSG_LEN(0)) / sizeof(int)))
    fds_.emplace_back(received);
}

std::string Channel::receive(std::size_t size, Time deadline) {
  buffer_.reserve(size);
  while (buffer_.size() < size) fill(deadline);
  std::string taken = std::exchange(buffer_, buffer_.substr(size));
  taken.resize(size);
  return taken;
}

std::string Channel::receive_line(std::size_t max_size, Time deadline) {
  std::size_t end = 0;
  while ((end = buffer_.find('\n')) == std::string::npos) {
    if (buffer_.size() > max_size) throw Error("it sent a line that is too long");
    fill(deadline);
  }
  std::string line = buffer_.substr(0, end);
  buffer_.erase(0, end + 1);
  return line;
}

bool Channel::has_input() const { return !buffer_.empty() || is_readable(fd()); }

bool Channel::has_room() const {
  pollfd watched{fd(), POLLOUT, 0};
  return poll(&watched, 1, 0) > 0;
}

std::pair<Fd, Fd> socket_pair(int type) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw system_error("cannot make a socket");
  return {Fd(ends[0]), Fd(ends[1])};
}

bool is_readable(int fd) {
  pollfd watched{fd, POLLIN, 0};
  return poll(&watched, 1, 0) > 0;
}

void wait_for_input(std::span<const int> fds, Time deadline) {
  std::vector<pollfd> watched;
  for (const int fd : fds) watched.push_back({fd, POLLIN, 0});
  poll(watched.data(), watched.size(), milliseconds_until(deadline));
}

}  // namespace ocs

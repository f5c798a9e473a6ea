#include "daemon/protocol/connection.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "daemon/linux/systemd.h"
#include "daemon/protocol/reply_json.h"

namespace ocs {
namespace {

constexpr std::size_t kMaxMessageBytes = 256 << 20;

// Makes a Unix socket, and calls connect or bind on it.
Fd open_socket(const std::string& path, int (*call)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{AF_UNIX, {}};
  if (path.size() >= sizeof address.sun_path)
    throw Error("the socket's path is over 107 bytes: " + path, "choose a shorter --socket");
  path.copy(address.sun_path, path.size());
  Fd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval timeout{10, 0};
  setsockopt(fd.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  return call(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0
             ? std::move(fd)
             : Fd();
}

Fd make_listener(const std::string& path) {
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  if (connect_to(path))
    throw Error("a service is already listening at " + path, "stop it, or choose another --socket");
  if (std::filesystem::is_socket(path, ignored)) unlink(path.c_str());
  Fd fd = open_socket(path, bind);
  if (!fd || chmod(path.c_str(), 0666) != 0 || listen(fd.get(), SOMAXCONN) != 0)
    throw system_error("cannot listen at " + path, "choose another --socket");
  return fd;
}

}  // namespace

void Connection::send(std::span<const Reply> messages, Time timeout,
                      std::span<const int> fds) const {
  std::string bytes;
  for (const Reply& message : messages) {
    nlohmann::json fields = encode_reply(message);
    const auto* bucket = std::get_if<reply::Bucket>(&message);
    if (bucket != nullptr) fields["bytes"] = bucket->stacks.size();
    bytes += fields.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
    if (bucket != nullptr) bytes += bucket->stacks;
  }
  channel_.send(bytes, now() + timeout, fds);
}

Reply Connection::receive(Time timeout) {
  for (const Time deadline = now() + timeout;;) {
    const auto fields =
        nlohmann::json::parse(channel_.receive_line(kMaxMessageBytes, deadline), nullptr, false);
    if (!fields.contains("type")) throw Error("the peer does not speak ocsampled's protocol");
    std::string payload = channel_.receive(
        std::min(fields.value("bytes", std::size_t{0}), kMaxMessageBytes), deadline);
    std::optional<Reply> message = decode_reply(fields);
    if (!message) continue;
    if (auto* bucket = std::get_if<reply::Bucket>(&*message)) bucket->stacks = std::move(payload);
    return std::move(*message);
  }
}

Fd connect_to(const std::string& path) { return open_socket(path, connect); }

Fd listen_at(const std::string& path) {
  Fd fd = take_activated_socket();
  if (!fd) fd = make_listener(path);
  fcntl(fd.get(), F_SETFL, O_NONBLOCK);
  return fd;
}

}  // namespace ocs

#include "daemon/protocol/connection.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include <filesystem>

namespace ocs {
namespace {

constexpr std::size_t kMaxMessageBytes = 256 << 20;

// Calls connect or bind.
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

void Connection::send(nlohmann::json fields, std::string_view payload, Time timeout) const {
  if (!payload.empty()) fields["bytes"] = payload.size();
  std::string bytes = fields.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
  channel_.send(bytes.append(payload), now() + timeout);
}

void Connection::send(const char* type, const Error& problem, Time timeout) const {
  send({{"type", type}, {"message", problem.what()}, {"hint", problem.hint()}}, {}, timeout);
}

Message Connection::receive(Time timeout) {
  const Time deadline = now() + timeout;
  Message message{
      nlohmann::json::parse(channel_.receive_line(kMaxMessageBytes, deadline), nullptr, false)};
  if (!message.fields.contains("type")) throw Error("it does not speak ocsampled's protocol");
  if (const auto size = message.fields.value("bytes", std::size_t{0}))
    message.payload = channel_.receive(std::min(size, kMaxMessageBytes), deadline);
  return message;
}

Fd connect_to(const std::string& path) { return open_socket(path, connect); }

Fd listen_at(const std::string& path) {
  Fd fd = sd_listen_fds(1) == 1 ? Fd(SD_LISTEN_FDS_START) : make_listener(path);
  fcntl(fd.get(), F_SETFL, O_NONBLOCK);
  return fd;
}

}  // namespace ocs

#include "cli/client/client.h"

#include <fmt/core.h>

#include "daemon/linux/requirements.h"
#include "daemon/log/log.h"

namespace ocs {
namespace {

Fd reach(const std::string& socket) {
  if (Fd fd = connect_to(socket)) return fd;
  throw system_error(
      "cannot reach the service at " + socket,
      "start it with sudo systemctl start ocsampled; ocsampled doctor checks the set-up");
}

}  // namespace

Client::Client(const std::string& socket, const Request& request) : connection_(reach(socket)) {
  try {
    connection_.send(encode_request(request));
  } catch (const Error&) {
    log::debug("the service has hung up, and next() will say why");
  }
}

Message Client::next(Time timeout) {
  while (true) {
    Message message;
    try {
      message = connection_.receive(timeout);
    } catch (const Error& error) {
      throw Error(fmt::format("the service did not finish its answer: {}", error.what()),
                  "try again, and see journalctl -u ocsampled");
    }
    if (!message.is("error") && !message.is("warning")) return message;
    const Error problem(message.fields.at("message"), message.fields.at("hint"));
    if (message.is("error")) throw Error(problem);
    log::warning(problem);
  }
}

std::string choose_socket(const std::string& given) {
  return given.empty() && !has_privileges() && access(kDefaultSocket, F_OK) == 0 ? kDefaultSocket
                                                                                 : given;
}

nlohmann::json service_status(const std::string& socket) {
  return Client(socket, {}).next().fields;
}

}  // namespace ocs

#include "daemon/sandbox/parser_input.h"

#include <array>

#include "daemon/sandbox/messages.h"

namespace ocs {
namespace {

struct RequestWithFiles {
  ParseRequest request;
  std::uint64_t changed = 0;
  std::string binary_entry;
  std::string names_entry;
  // `is_sent` says which of optional_files() lead the descriptors. The rest are debug files.
  std::array<bool, 3> is_sent{};
};

void transfer(auto& wire, RequestWithFiles& m) {
  wire(m.request, m.changed, m.binary_entry, m.names_entry);
  for (bool& each : m.is_sent) wire(each);
}

auto optional_files(auto& input) {
  return std::array{&input.file, &input.binary_entry.fd, &input.names_entry.fd};
}

}  // namespace

void send_request(const Channel& channel, const ParseRequest& request, const ParserInput& input,
                  Time deadline) {
  RequestWithFiles message{request, input.changed, input.binary_entry.name, input.names_entry.name};
  std::vector<int> fds;
  for (std::size_t i = 0; const Fd* file : optional_files(input)) {
    message.is_sent.at(i++) = static_cast<bool>(*file);
    if (*file) fds.push_back(file->get());
  }
  for (const Fd& each : input.debug_files) fds.push_back(each.get());
  send_message(channel, message, deadline, fds);
}

std::pair<ParseRequest, ParserInput> receive_request(Channel& channel) {
  auto message = receive_message<RequestWithFiles>(channel, kForever);
  ParserInput input{{},
                    message.changed,
                    {{}, message.binary_entry},
                    {{}, message.names_entry},
                    channel.take_fds()};
  std::vector<Fd>& fds = input.debug_files;
  for (std::size_t i = 0; Fd * file : optional_files(input)) {
    if (!message.is_sent.at(i++) || fds.empty()) continue;
    *file = std::move(fds.front());
    fds.erase(fds.begin());
  }
  return {std::move(message.request), std::move(input)};
}

}  // namespace ocs

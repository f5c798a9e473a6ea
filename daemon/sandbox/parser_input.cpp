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
  std::string digest;
  // `is_sent` says which of optional_files() lead the descriptors. The rest are debug files.
  std::array<bool, 3> is_sent{};
  std::uint64_t descriptors = 0;
};

void transfer(auto& wire, RequestWithFiles& m) {
  wire(m.request, m.changed, m.binary_entry, m.names_entry, m.digest, m.descriptors);
  for (bool& each : m.is_sent) wire(each);
}

auto optional_files(auto& input) {
  return std::array{&input.file, &input.binary_entry.fd, &input.names_entry.fd};
}

}  // namespace

void send_request(const Channel& channel, const ParseRequest& request, const ParserInput& input,
                  Time deadline) {
  RequestWithFiles message{request, input.changed, input.binary_entry.name, input.names_entry.name,
                           input.digest};
  std::vector<int> fds;
  for (std::size_t i = 0; const Fd* file : optional_files(input)) {
    message.is_sent.at(i++) = static_cast<bool>(*file);
    if (*file) fds.push_back(file->get());
  }
  for (const Fd& each : input.debug_files) fds.push_back(each.get());
  message.descriptors = fds.size();
  send_message(channel, message, deadline, fds);
}

std::pair<ParseRequest, ParserInput> receive_request(Channel& channel) {
  auto message = receive_message<RequestWithFiles>(channel, kForever);
  ParserInput input{{},
                    message.changed,
                    {{}, message.binary_entry},
                    {{}, message.names_entry},
                    channel.take_fds(),
                    message.digest};
  std::vector<Fd>& fds = input.debug_files;
  // The kernel drops the descriptors that are over our limit. A new parser will have room.
  if (fds.size() != message.descriptors) throw Error("it has too many open files");
  for (std::size_t i = 0; Fd * file : optional_files(input)) {
    if (!message.is_sent.at(i++)) continue;
    *file = std::move(fds.front());
    fds.erase(fds.begin());
  }
  return {std::move(message.request), std::move(input)};
}

}  // namespace ocs

// Sends and receives messages on a socket, in the encoding of wire.h with a length prefix.
#pragma once

#include "daemon/linux/channel.h"
#include "symbolizer/base/wire.h"

namespace ocs {

template <typename Message>
void send_message(const Channel& channel, Message& message, Time deadline,
                  std::span<const int> fds = {}) {
  // The length is filled in afterwards, so that a large message is not copied.
  std::uint64_t size = 0;
  WireWriter writer;
  writer(size, message);
  size = writer.bytes.size() - sizeof size;
  std::memcpy(writer.bytes.data(), &size, sizeof size);
  channel.send(writer.bytes, deadline, fds);
}

template <typename Message>
[[nodiscard]] Message receive_message(Channel& channel, Time deadline) {
  const auto size = decode_message<std::uint64_t>(channel.receive(sizeof(std::uint64_t), deadline));
  if (size > 64 << 20) throw Error("the helper process sent too much");
  return decode_message<Message>(channel.receive(size, deadline));
}

}  // namespace ocs

// Sends and receives messages on a socket, in the encoding of wire.h with a length prefix.
#pragma once

#include "daemon/linux/channel.h"
#include "symbolizer/base/wire.h"

namespace ocs {

template <typename Message>
void send_message(const Channel& channel, Message& message, Time deadline,
                  std::span<const int> fds = {}) {
  std::uint64_t size = 0;
  WireWriter writer;
  writer(size, message);
  size = writer.size() - sizeof size;
  std::memcpy(writer.bytes.data(), &size, sizeof size);
  for (const Bytes piece : writer.pieces())
    channel.send(as_text(piece), deadline, std::exchange(fds, {}));
}

template <typename Message>
[[nodiscard]] Message receive_message(Channel& channel, Time deadline) {
  const auto size = decode_message<std::uint64_t>(channel.receive(sizeof(std::uint64_t), deadline));
  if (size > 64 << 20) throw Error("the helper process sent too much");
  return decode_message<Message>(channel.receive(size, deadline));
}

}  // namespace ocs

#include "daemon/service/door.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include "daemon/terminal/log.h"

namespace ocs {
namespace {

constexpr std::size_t kMaxGuests = 128;
constexpr Time kRequestPatience = 5 * kSecond;
// Twenty requests a second, in bursts of up to a hundred.
constexpr Time kRequestPrice = 50 * kMillisecond;
constexpr Time kRequestCredit = 100 * kRequestPrice;

}  // namespace

void turn_away(const Call& call, const Error& why) {
  try {
    call.connection.send("error", why, 0);
  } catch (const Error&) {
    log::debug("a client has left without its answer");
  }
}

std::vector<int> Door::fds() const {
  std::vector<int> all = {listener_.get()};
  for (const Guest& guest : guests_) all.push_back(guest.call.connection.channel().fd());
  return all;
}

void Door::accept_some() {
  for (std::size_t i = 0; i < kMaxGuests / 4; i++) {
    Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    ucred peer{};
    socklen_t size = sizeof peer;
    if (!socket || getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
    guests_.push_back({{Connection(std::move(socket)), peer.uid, static_cast<Pid>(peer.pid)},
                       now() + kRequestPatience});
    if (guests_.size() <= kMaxGuests) continue;
    // The oldest of the user who has the most.
    std::map<uid_t, std::size_t> counts;
    for (const Guest& guest : guests_) counts[guest.call.user]++;
    const auto loser = std::ranges::max_element(
        guests_, {}, [&](const Guest& guest) { return counts[guest.call.user]; });
    turn_away(loser->call, Error("you have too many connections that have sent no request"));
    guests_.erase(loser);
  }
}

bool Door::read(Guest& guest) {
  std::array<char, kMaxRequestBytes + 1> piece{};
  const ssize_t size =
      recv(guest.call.connection.channel().fd(), piece.data(), piece.size(), MSG_DONTWAIT);
  if (size > 0) guest.text.append(piece.data(), static_cast<std::size_t>(size));
  const std::size_t end = std::min(guest.text.find('\n'), guest.text.size());
  if (end > kMaxRequestBytes)
    throw Error(fmt::format("the request is over {} bytes", kMaxRequestBytes),
                "name fewer processes");
  if (end == guest.text.size()) {
    if (size == 0 || (size < 0 && errno != EAGAIN) || now() >= guest.deadline)
      throw Error("no whole line came in time");
    return false;
  }
  guest.call.request = parse_request(std::string_view(guest.text).substr(0, end));

  std::erase_if(paid_until_, [time = now()](const auto& entry) { return entry.second < time; });
  Time& paid_until = paid_until_.try_emplace(guest.call.user, now()).first->second;
  if (paid_until > now() + kRequestCredit)
    throw Error("you have made too many requests", "make at most 20 a second");
  paid_until += kRequestPrice;
  return true;
}

std::vector<Call> Door::admit() {
  accept_some();
  std::vector<Call> calls;
  guests_.remove_if([&](Guest& guest) {
    try {
      if (!read(guest)) return false;
      calls.push_back(std::move(guest.call));
    } catch (const Error& error) {
      turn_away(guest.call, error);
    }
    return true;
  });
  return calls;
}

}  // namespace ocs

#include "daemon/sandbox/parser.h"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>

#include "daemon/linux/argv.h"
#include "daemon/linux/proc.h"
#include "daemon/sandbox/worker.h"
#include "symbolizer/binary/unwind_table.h"

namespace ocs {

bool is_sound(const ParseReply& reply, const ParseRequest& request) {
  const Outline& outline = reply.outline;
  const auto is_sound_location = [](const Location& location) {
    return !location.frames.empty() && location.frames.size() <= UINT8_MAX &&
           location.role <= Role::kKernel &&
           std::max(location.named, location.observed) <= Activity::kDomainSync;
  };
  return outline.kind <= ocaml::Kind::kNative &&
         outline.build_id.find_first_not_of("0123456789abcdef") == std::string::npos &&
         (request.kind != ParseRequest::Kind::kLoad || is_sound_table(outline.unwind_table)) &&
         reply.locations.size() == request.offsets.size() &&
         std::ranges::all_of(reply.locations, is_sound_location);
}

// The parser is started by an exec, so that it has none of our memory.
void Parser::start() {
  auto [ours, theirs] = socket_pair(SOCK_STREAM);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  std::array<std::string, 2> words = {"ocsampled", kParserWord};

  pid_t pid = 0;
  const int code =
      posix_spawn(&pid, "/proc/self/exe", &actions, nullptr, argv_of(words).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) throw system_error("it could not start", "", code);
  pid_ = pid;
  channel_.emplace(std::move(ours));
}

void Parser::stop() {
  channel_.reset();
  const pid_t pid = pid_.exchange(0);
  if (pid == 0) return;
  kill(pid, SIGKILL);
  // One that is stuck in a read of some user's file system does not die, and is left.
  for (int i = 0; i < 1000 && waitpid(pid, nullptr, WNOHANG) == 0; i++) usleep(1000);
}

ParseReply Parser::call(ParseRequest request, int file, int debug_file) {
  request.has_file = file >= 0;
  request.has_debug_file = debug_file >= 0;
  std::vector fds = {file, debug_file};
  std::erase(fds, -1);
  while (true) {
    const bool fresh = !channel_;
    if (fresh && request.kind == ParseRequest::Kind::kDrop) return {};
    try {
      if (fresh) start();
      const Time deadline = now() + timeout_;
      send_message(*channel_, request, deadline, fds);
      auto reply = receive_message<ParseReply>(*channel_, deadline);
      if (!reply.error.empty()) return {reply.error.substr(0, 1000), {}, {}};
      if (!is_sound(reply, request)) throw Error("its results make no sense");
      return reply;
    } catch (const Error& error) {
      stop();
      // If the parser has read other files, one of those may be at fault, so a fresh one tries
      // again.
      if (fresh) return {fmt::format("the parser process failed on it: {}", error.what()), {}, {}};
    }
  }
}

Parser::Usage Parser::usage() const {
  const pid_t pid = pid_;
  clockid_t clock = 0;
  if (pid == 0 || clock_getcpuclockid(pid, &clock) != 0) return {};
  // Its executable and libraries are ours, and already in our own size.
  const auto id = static_cast<Pid>(pid);
  const std::uint64_t shared =
      std::stoull("0" + proc::field(proc::read(id, "status"), "RssFile")) * 1024;
  return {read_clock(clock), std::max(proc::peak_rss_bytes(id), shared) - shared};
}

}  // namespace ocs

#include "daemon/service/request_parser.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "daemon/log/log.h"
#include "daemon/protocol/replies.h"
#include "daemon/sandbox/messages.h"
#include "daemon/sandbox/sandbox.h"

namespace ocs {

// Only the settings that a client may choose are transferred, so that a compromised request parser
// cannot set the others.
void transfer(auto& wire, Settings& m) {
  wire(m.frequency, m.max_overhead_percent, m.marks_output, m.pause, m.recursion, m.all,
       m.only_programs, m.only_user);
  for (const SeriesId id : kSeriesIds) {
    if (kSeries[id].option != nullptr) wire(m.series[id]);
  }
}
void transfer(auto&, StatusRequest&) {}
void transfer(auto& wire, ExportRequest& m) { wire(m.since, m.until, m.pids, m.programs); }
void transfer(auto& wire, PageRequest& m) { wire(m.after.bucket, m.after.time_ms, m.last_bucket); }
void transfer(auto& wire, RecordRequest& m) {
  wire(m.client, m.target.pids, m.target.child, m.settings, m.is_thread_dump);
}
void transfer(auto& wire, HeapRequest& m) { wire(m.client, m.pid, m.pause, m.moment); }
void transfer(auto& wire, TasksRequest& m) { wire(m.client, m.pid, m.pause); }
namespace reply {
void transfer(auto& wire, Failure& m) { wire(m.message, m.hint); }
}  // namespace reply

namespace {

using ParsedRequest = std::variant<Request, reply::Failure>;

constexpr Time kParseTimeout = 5 * kSecond;
constexpr rlim_t kRequestParserMemory = 256 << 20;

int run_request_parser(std::string_view line) {
  enter_sandbox("ocsampled-req", {kRequestParserMemory});
  ParsedRequest parsed;
  try {
    parsed = parse_request(line);
  } catch (const Error& error) {
    parsed = reply::Failure{error.what(), error.hint()};
  }
  send_message(Channel(Fd(STDIN_FILENO)), parsed, kForever);
  return 0;
}

bool is_within_limits(const Settings& settings) {
  return settings.frequency >= 1 && settings.frequency <= kMaxServedFrequency &&
         settings.max_overhead_percent > 0 && settings.max_overhead_percent <= kMaxServedOverhead;
}

}  // namespace

Request parse_request_in_sandbox(std::string_view line) {
  auto [ours, theirs] = socket_pair(SOCK_STREAM);
  const pid_t pid = fork();
  if (pid < 0) throw system_error("the service cannot start a process", "try again later");
  if (pid == 0) {
    dup2(theirs.get(), STDIN_FILENO);
    std::_Exit(log::exit_status_of([&] { return run_request_parser(line); }));
  }
  theirs = Fd();
  Channel channel(std::move(ours));
  ParsedRequest parsed;
  try {
    parsed = receive_message<ParsedRequest>(channel, now() + kParseTimeout);
  } catch (const Error& error) {
    parsed = reply::Failure{std::string("the process that parses requests failed: ") + error.what(),
                            "try again"};
  }
  kill(pid, SIGKILL);
  waitpid(pid, nullptr, 0);

  if (const auto* failure = std::get_if<reply::Failure>(&parsed))
    throw Error(failure->message, failure->hint);
  const Request& request = std::get<Request>(parsed);
  const auto* recording = std::get_if<RecordRequest>(&request);
  if (recording != nullptr && !is_within_limits(recording->settings))
    throw Error("the request is beyond the service's limits");
  return request;
}

}  // namespace ocs

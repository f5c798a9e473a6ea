// ReplayingHost extends TapedHost to replay events, with a clock that runs on after the tape ends.
#include <sys/mman.h>

#include "daemon/files/open_files.h"
#include "daemon/linux/channel.h"
#include "daemon/linux/memory_map.h"
#include "daemon/log/log.h"
#include "daemon/pipeline/deferred_unwinder.h"
#include "tests/capture/capture_host.h"
#include "tests/capture/taped_host.h"

namespace ocs::capture {
namespace {

constexpr std::size_t kPoolWords = OCS_POOL_WORDS + DeferredUnwinder::kReservedWords;

class ReplayingHost : public TapedHost {
 public:
  ReplayingHost(std::shared_ptr<Tape> from, std::optional<Time> ended_ago)
      : TapedHost(nullptr, std::move(from)) {
    constexpr std::size_t kBytes = kPoolWords * sizeof(std::uint32_t);
    void* pool = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pool == MAP_FAILED) throw system_error("cannot map the table pool");
    pool_ = {pool, Unmap{kBytes}};
    const std::string* last_time = tape().last_answer(question_of("now"));
    if (last_time == nullptr) throw Error("the capture is empty");
    clock_shift_ =
        std::get<Time>(decode_message<std::variant<Time, Failure>>(*last_time)) - ocs::now();
    if (ended_ago) unix_offset_ = to_unix(0) - clock_shift_ - *ended_ago;
  }

  Time now() override { return tape().has_ended() ? ocs::now() + clock_shift_ : TapedHost::now(); }
  Time unix_offset() override { return unix_offset_ ? *unix_offset_ : TapedHost::unix_offset(); }

  // After the tape's end, only the descriptors `others` can have input. If there are none, a wait
  // advances the replay's clock instead of sleeping.
  void wait(std::span<const int> others, Time deadline) override {
    if (!tape().has_ended()) {
      tape().next_round();
      if (tape().has_ended() && unix_offset_) log::info("the capture has ended");
      return;
    }
    const Time left = deadline - std::min(deadline, now());
    if (!others.empty()) return wait_for_input(others, ocs::now() + left);
    if (pending_.empty()) clock_shift_ += left;
  }

  std::span<std::uint32_t> pool_words() override {
    return {static_cast<std::uint32_t*>(pool_.get()), kPoolWords};
  }

  bool read_records(const std::function<void(Bytes)>& handle) override {
    bool emptied = true;
    for (const Records& read : take<Records>("records")) {
      for (const std::string& record : read.records) handle(std::as_bytes(std::span(record)));
      emptied = read.emptied;
    }
    return emptied;
  }

  ProcessEvents read_process_events() override {
    ProcessEvents all{.events = {},
                      .complete_to = tape().has_ended() ? now() : events_complete_to_};
    for (const ProcessEvents& read : take<ProcessEvents>("process_events")) {
      all.events.insert(all.events.end(), read.events.begin(), read.events.end());
      all.complete_to = events_complete_to_ = read.complete_to;
      all.lost_from = std::min(all.lost_from, read.lost_from);
      all.throttles += read.throttles;
    }
    return all;
  }

  std::vector<OpenResult> take_slow_opens() override {
    return take_joined<OpenResult>("slow_opens");
  }

  // A parse job that the capture lacks, such as one for another batch of names, finishes at once.
  void parse(ParseJob job) override {
    const JobKey key = key_of(job.request);
    if (tape().last_answer(question_of("reply", key)) == nullptr) finished_.push_back(key);
    pending_[key] = std::move(job);
  }

  std::vector<ParseResult> take_parse_results() override {
    std::ranges::copy(take_joined<JobKey>("finished_jobs"), std::back_inserter(finished_));
    std::vector<ParseResult> results;
    std::erase_if(finished_, [&](const JobKey& key) {
      const auto job = pending_.extract(key);
      if (job) results.push_back({job.mapped().number, reply_to(key, job.mapped().request)});
      return !job.empty();
    });
    return results;
  }

 private:
  template <typename T>
  std::vector<T> take(const char* name) {
    std::vector<T> events;
    for (const std::string& bytes : tape().take_events(question_of(name)))
      events.push_back(decode_message<T>(bytes));
    return events;
  }

  template <typename T>
  std::vector<T> take_joined(const char* name) {
    std::vector<T> all;
    for (const auto& some : take<std::vector<T>>(name))
      all.insert(all.end(), some.begin(), some.end());
    return all;
  }

  virtual ParseReply reply_to(const JobKey& key, const ParseRequest& request) {
    const std::string* stored = tape().last_answer(question_of("reply", key));
    ParseReply reply = stored != nullptr ? decode_message<ParseReply>(*stored) : ParseReply();
    if (!reply.error.empty()) return reply;
    bool is_whole = stored != nullptr || request.kind == ParseRequest::Kind::kName;
    for (const FrameKey& frame : request.frames) {
      const std::string* location = tape().last_answer(question_of("location", frame));
      is_whole &= location != nullptr;
      if (is_whole) reply.locations.push_back(decode_message<Location>(*location));
    }
    if (!is_whole) throw Error("the capture lacks a parser's answer", "run tests/captures/record");
    return reply;
  }

  MemoryMap pool_;
  // After the tape's end, the replay's clock is the real one plus `clock_shift_`.
  Time clock_shift_ = 0;
  std::optional<Time> unix_offset_;
  Time events_complete_to_ = 0;
  std::map<JobKey, ParseJob> pending_;
  std::vector<JobKey> finished_;
};

class ReparsingHost final : public ReplayingHost {
 public:
  explicit ReparsingHost(std::shared_ptr<Tape> from) : ReplayingHost(std::move(from), {}) {}

  // The process is gone, so its file is opened by path, and stays open for the jobs that follow.
  std::optional<OpenResult> open_file(FileId file, const CodeMapping& mapping, Time time) override {
    CodeMapping by_path = mapping;
    by_path.thread = static_cast<Pid>(getpid());
    if (!files_.open(file, by_path, 0)) {
      while (files_.take_slow_opens().empty()) usleep(1000);
    }
    return ReplayingHost::open_file(file, mapping, time);
  }

 private:
  ParseReply reply_to(const JobKey& /*key*/, const ParseRequest& request) override {
    files_.parse({0, request, false});
    wait_for_input(std::array{files_.parsers().fd()}, kForever);
    return files_.take_parse_results().at(0).reply;
  }

  OpenFiles files_{Settings(), Access::of_self()};
};

}  // namespace

std::unique_ptr<Host> make_reparsing_host(std::shared_ptr<Tape> tape) {
  return std::make_unique<ReparsingHost>(std::move(tape));
}

std::unique_ptr<Host> make_replaying_host(std::shared_ptr<Tape> tape,
                                          std::optional<Time> ended_ago) {
  return std::make_unique<ReplayingHost>(std::move(tape), ended_ago);
}

}  // namespace ocs::capture

// CapturingHost extends TapedHost to save events: ring buffer records, process events and the
// parsers' results.
#include "tests/capture/capture_host.h"
#include "tests/capture/taped_host.h"

namespace ocs::capture {
namespace {

class CapturingHost final : public TapedHost {
 public:
  CapturingHost(std::unique_ptr<Host> host, std::shared_ptr<Tape> onto)
      : TapedHost(std::move(host), std::move(onto)) {}

  void wait(std::span<const int> others, Time deadline) override {
    live().wait(others, deadline);
    tape().next_round();
  }

  std::span<std::uint32_t> pool_words() override { return live().pool_words(); }

  bool read_records(const std::function<void(Bytes)>& handle) override {
    Records read;
    read.emptied = live().read_records([&](Bytes record) {
      read.records.emplace_back(as_text(record));
      handle(record);
    });
    if (!read.records.empty()) add(question_of("records"), read);
    return read.emptied;
  }

  ProcessEvents read_process_events() override {
    return add(question_of("process_events"), live().read_process_events());
  }
  std::vector<OpenResult> take_slow_opens() override {
    return add(question_of("slow_opens"), live().take_slow_opens());
  }

  void parse(ParseJob job) override {
    jobs_[job.number] = {key_of(job.request), job.request.frames};
    live().parse(std::move(job));
  }

  // A frame's name is taped under the frame itself, so that a replay can batch its requests for
  // names differently.
  std::vector<ParseResult> take_parse_results() override {
    std::vector<ParseResult> results = live().take_parse_results();
    std::vector<JobKey> finished;
    for (auto [number, reply] : results) {
      const auto [key, frames] = jobs_.extract(number).mapped();
      for (std::size_t i = 0; i < reply.locations.size(); i++)
        add(question_of("location", frames[i]), reply.locations[i]);
      reply.locations.clear();
      add(question_of("reply", key), reply);
      finished.push_back(key);
    }
    if (!finished.empty()) add(question_of("finished_jobs"), finished);
    return results;
  }

 private:
  template <typename T>
  T add(const std::string& question, T answer) {
    tape().add(question, encode_message(answer));
    return answer;
  }

  std::map<std::uint64_t, std::pair<JobKey, std::vector<FrameKey>>> jobs_;
};

}  // namespace

std::unique_ptr<Host> make_capturing_host(std::unique_ptr<Host> live, std::shared_ptr<Tape> tape) {
  return std::make_unique<CapturingHost>(std::move(live), std::move(tape));
}

}  // namespace ocs::capture

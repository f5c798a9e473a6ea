// TapedHost is the code that capturing and replaying share. It defines which calls of a Host query
// state, and the key under which a tape stores each answer.
#pragma once

#include "tests/capture/fields.h"
#include "tests/capture/tape.h"

namespace ocs::capture {

struct Failure {
  std::string message;
  std::string hint;
};
void transfer(auto& wire, Failure& m) { wire(m.message, m.hint); }

// Records holds the ring buffer records that one call of Host::read_records delivered.
struct Records {
  std::vector<std::string> records;
  bool emptied = true;
};
void transfer(auto& wire, Records& m) { wire(m.records, m.emptied); }

// A JobKey identifies a parse job by its request, as the job's number depends on the order of jobs.
struct JobKey {
  ParseRequest::Kind kind{};
  FileId file{};
  // `earlier` counts the previous parse jobs of the same kind for the same file.
  std::uint32_t earlier = 0;

  auto operator<=>(const JobKey&) const = default;
};
void transfer(auto& wire, JobKey& m) { wire(m.kind, m.file, m.earlier); }

class TapedHost : public Host {
 protected:
  // If `live` is null, the TapedHost replays `tape` instead of adding to it.
  TapedHost(std::unique_ptr<Host> live, std::shared_ptr<Tape> tape)
      : live_(std::move(live)), tape_(std::move(tape)) {}

  // When capturing, runs `call` and tapes its result or error. When replaying, returns the taped
  // outcome, or a default value if the tape lacks the question.
  template <typename Call>
  auto ask(const std::string& question, Call call) {
    std::variant<decltype(call()), Failure> outcome;
    if (live_) {
      try {
        outcome = call();
      } catch (const Error& error) {
        outcome = Failure{error.what(), error.hint()};
      }
      tape_->add(question, encode_message(outcome));
    } else if (const std::string* answer = tape_->find_state(question)) {
      outcome = decode_message<decltype(outcome)>(*answer);
    }
    if (const auto* failure = std::get_if<Failure>(&outcome))
      throw Error(failure->message, failure->hint);
    return std::get<0>(std::move(outcome));
  }

  // Captures or replays a call of a Host method, keyed by `name` and all the arguments.
  template <typename Method, typename... Arguments>
  auto ask(const char* name, Method method,
           const Arguments&... arguments) requires std::is_member_function_pointer_v<Method> {
    return ask(question_of(name, arguments...),
               [&] { return (live_.get()->*method)(arguments...); });
  }

  // Captures or replays a Host call that fills `buffer`. `call` returns false if it failed to.
  bool fill(const std::string& question, std::span<std::byte> buffer,
            const std::function<bool()>& call) {
    const auto bytes = ask(question, [&] {
      return call() ? std::optional(std::string(as_text(buffer))) : std::nullopt;
    });
    if (bytes) bytes->copy(reinterpret_cast<char*>(buffer.data()), buffer.size());
    return bytes.has_value();
  }

  // Forwards a Host call that has no result to the live Host. A replay ignores the call.
  void tell(auto method, const auto&... arguments) {
    if (live_) (live_.get()->*method)(arguments...);
  }

  [[nodiscard]] JobKey key_of(const ParseRequest& request) {
    return {request.kind, request.file, job_counts_[{request.kind, request.file}]++};
  }

  [[nodiscard]] Host& live() const { return *live_; }
  [[nodiscard]] Tape& tape() const { return *tape_; }

 public:
  Time now() override { return ask("now", &Host::now); }
  Time unix_offset() override { return ask("unix_offset", &Host::unix_offset); }
  std::uint64_t random_seed() override { return ask("random_seed", &Host::random_seed); }
  void sleep_until(Time time) override { tell(&Host::sleep_until, time); }

  Audience audience() override { return ask("audience", &Host::audience); }
  void require_readable_memory(bool of_descendants) override {
    ask(question_of("readable_memory"), [&] {
      live_->require_readable_memory(of_descendants);
      return true;
    });
  }
  void drop_privileges(bool will_open_events) override {
    tell(&Host::drop_privileges, will_open_events);
  }

  std::vector<Pid> all_processes() override { return ask("all_processes", &Host::all_processes); }
  std::vector<ProcessLink> process_tree() override {
    return ask("process_tree", &Host::process_tree);
  }
  ProcessInfo describe(Pid pid) override { return ask("describe", &Host::describe, pid); }
  bool exists(Pid pid) override { return ask("exists", &Host::exists, pid); }
  bool is_running(Pid pid) override { return ask("is_running", &Host::is_running, pid); }
  std::optional<std::uint32_t> owner(Pid pid) override { return ask("owner", &Host::owner, pid); }
  std::optional<std::uint32_t> real_user(Pid pid) override {
    return ask("real_user", &Host::real_user, pid);
  }
  std::vector<Pid> threads(Pid pid) override { return ask("threads", &Host::threads, pid); }
  std::optional<Time> cpu_time(Pid pid) override { return ask("cpu_time", &Host::cpu_time, pid); }
  std::uint64_t page_size() override { return ask("page_size", &Host::page_size); }
  std::uint64_t resident_bytes(Pid pid) override {
    return ask("resident_bytes", &Host::resident_bytes, pid);
  }
  bool read_memory(Pid thread, Address address, std::span<std::byte> buffer) override {
    return fill(question_of("memory", thread, address, buffer.size()), buffer,
                [&] { return live_->read_memory(thread, address, buffer); });
  }

  void follow(Pid pid, bool awaits_exec) override { tell(&Host::follow, pid, awaits_exec); }
  void forget(Pid pid, Time ended) override { tell(&Host::forget, pid, ended); }
  void publish(Pid pid, const ocs_space& space) override { tell(&Host::publish, pid, space); }
  std::vector<Pid> followed() override { return ask("followed", &Host::followed); }

  bool has_tracepoint(const std::string& name) override {
    return ask("has_tracepoint", &Host::has_tracepoint, name);
  }
  bool add_segment(std::uint32_t number) override {
    return ask("add_segment", &Host::add_segment, number);
  }
  void remove_segment(std::uint32_t number) override { tell(&Host::remove_segment, number); }
  void load(const TraceConfig& config) override { tell(&Host::load, config); }
  void load_detached(const std::vector<std::string>& programs) override {
    tell(&Host::load_detached, programs);
  }
  void attach_program(const std::string& program) override { tell(&Host::attach_program, program); }
  void read_shared(const std::string& name, std::size_t offset,
                   std::span<std::byte> buffer) override {
    fill(question_of("shared", name, offset), buffer, [&] {
      live_->read_shared(name, offset, buffer);
      return true;
    });
  }
  void write_shared(const std::string& name, std::size_t offset, Bytes bytes) override {
    tell(&Host::write_shared, name, offset, bytes);
  }
  bool lookup(const std::string& map, Bytes key, std::span<std::byte> value) override {
    return fill(question_of("lookup", map, std::string(as_text(key))), value,
                [&] { return live_->lookup(map, key, value); });
  }
  bool update(const std::string& map, Bytes key, Bytes value) override {
    return ask(question_of("update", map), [&] { return live_->update(map, key, value); });
  }
  void erase(const std::string& map, Bytes key) override { tell(&Host::erase, map, key); }
  std::string iterate(const std::string& program) override {
    return ask("iterate", &Host::iterate, program);
  }
  std::string name_kernel_address(Address address) override {
    return ask("kernel_name", &Host::name_kernel_address, address);
  }
  Costs costs() override { return ask("costs", &Host::costs); }

  std::vector<int> online_cpus() override { return ask("online_cpus", &Host::online_cpus); }
  std::uint64_t max_sample_rate() override {
    return ask("max_sample_rate", &Host::max_sample_rate);
  }
  void listen(const std::vector<int>& cpus) override { tell(&Host::listen, cpus); }
  void stop_listening() override { tell(&Host::stop_listening); }
  bool has_stopped_cpu() override { return ask("has_stopped_cpu", &Host::has_stopped_cpu); }
  std::optional<EventId> open_cpu_event(const CpuEvent& event) override {
    return ask(question_of("cpu_event", event.cpu), [&] { return live_->open_cpu_event(event); });
  }
  EventId open_breakpoint(Pid thread, BreakpointKind kind, Address address) override {
    return ask("breakpoint", &Host::open_breakpoint, thread, kind, address);
  }
  void attach(EventId event, const std::string& program) override {
    tell(&Host::attach, event, program);
  }
  void enable(EventId event, bool on) override { tell(&Host::enable, event, on); }
  bool move_watchpoint(EventId event, Address address) override {
    return ask(question_of("move_watchpoint", event),
               [&] { return live_->move_watchpoint(event, address); });
  }
  void close_event(EventId event) override { tell(&Host::close_event, event); }
  Time measure_trap() override { return ask("measure_trap", &Host::measure_trap); }

  void start_censuses(const CensusPlan& plan) override { tell(&Host::start_censuses, plan); }
  std::vector<CensusLog> finish_censuses() override {
    return ask("censuses", &Host::finish_censuses);
  }

  std::vector<CodeMapping> expected_files(const std::string& program) override {
    return ask("expected_files", &Host::expected_files, program);
  }
  std::optional<OpenResult> open_file(FileId file, const CodeMapping& mapping, Time time) override {
    return ask(question_of("open_file", mapping.path, mapping.inode),
               [&] { return live_->open_file(file, mapping, time); });
  }
  bool is_unchanged(FileId file, Time since) override {
    return ask(question_of("is_unchanged", file), [&] { return live_->is_unchanged(file, since); });
  }
  void close_file(FileId file) override { tell(&Host::close_file, file); }

 private:
  std::unique_ptr<Host> live_;
  std::shared_ptr<Tape> tape_;
  std::map<std::pair<ParseRequest::Kind, FileId>, std::uint32_t> job_counts_;
};

}  // namespace ocs::capture

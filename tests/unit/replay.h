// Replay drives the sample pipeline from a test's script, in place of the kernel and the ELF files.
#pragma once

#include <fmt/format.h>

#include "daemon/pipeline/pipeline.h"
#include "symbolizer/binary/unwind_table.h"

namespace ocs {

// Every simulated file has 0x1000 bytes of code. The first 0x100 are a stack's root, and the rest
// is one function whose frame holds only its return address.
class Replay final : public ProcessHost, public FileSource {
 public:
  explicit Replay(Settings settings = {}) : settings_(std::move(settings)) { pipeline.start = 1; }

  // `fork`, `exec`, `map` and `exit` send the events and records that the kernel would.
  void fork(Time time, Pid parent, Pid child) { apply({ProcessEvent::kFork, time, child, parent}); }
  void exec(Time time, Pid pid, const std::string& name) {
    apply({ProcessEvent::kExec, time, pid, 0, name});
    ocs_exec record{header(time, pid, OCS_RECORD_EXEC), {}};
    record.header.size = static_cast<std::uint16_t>(name.copy(record.arguments, name.size()) + 1);
    add(record);
  }
  void map(Time time, Pid pid, std::uint64_t start, const std::string& path) {
    apply({ProcessEvent::kMap, time, pid, 0, "", mapping(start, path)});
  }
  void exit(Time time, Pid pid, std::uint32_t status) {
    add(ocs_exit{header(time, pid, OCS_RECORD_EXIT), 5, status, 0, 0, 0});
  }
  void lose_events(Time from, Time to) {
    now_ = to;
    pipeline.processes.apply(ProcessEvents{{}, to, from});
  }
  // Sends a sample of `addresses`, leaf first, as if the kernel had walked it with the mappings of
  // the time `as_of`.
  void sample(Time time, Pid pid, std::vector<std::uint64_t> addresses,
              ocs_status status = OCS_COMPLETE, Time as_of = kForever) {
    for (std::uint64_t& address : addresses) address++;
    ocs_sample record{};
    record.header = header(time, pid, OCS_RECORD_SAMPLE);
    record.as_of = as_of;
    record.value = record.weight = 1;
    record.status = status;
    std::ranges::copy(addresses, record.tokens);
    pipeline.add(std::as_bytes(std::span(&record, 1))
                     .first(offsetof(ocs_sample, tokens) + 8 * addresses.size()));
  }
  // Sends a stack copy, for deferred unwinding, whose `leaf` was called from `caller`.
  void copy_stack(Time time, Pid pid, std::uint64_t leaf, std::uint64_t caller,
                  ocs_record_type type = OCS_RECORD_REGISTERS) {
    constexpr std::uint64_t kStack = 0x7000'0000;
    ocs_page page{header(time, pid, OCS_RECORD_PAGE), kStack, {}};
    caller++;
    std::memcpy(page.bytes, &caller, sizeof caller);
    add(page);
    ocs_thread_state state{header(time, pid, type), {}};
    state.registers.pc = leaf;
    state.registers.general[OCS_SP] = kStack;
    add(state);
  }
  // Simulates the parser's delivery of the unwind table for the file `path`.
  void finish_loading(const std::string& path, ocaml::Kind kind = ocaml::Kind::kNative) {
    Rows rows;
    rows.apply(
        {{{0, 0x100}, make_rule(OCS_RULE_ROOT)}, {{0x100, 0x1000}, make_rule(OCS_RULE_RETURN, 8)}});
    CodeFile& file = *open(mapping(0, path), 0);
    file.kind = kind;
    file.info.emplace().code = {0, 0x1000};
    file.info->segments = {{{0, 0x1000}, 0, true}};
    const std::vector<std::uint32_t> table = encode_table({0, 0x1000}, rows, {});
    file.table = pool_.store(std::as_bytes(std::span(table)));
    file.status = OCS_WALKING;
    pipeline.retry();
  }

  // Takes the pipeline's batch as a line for each process: its PID, program and stacks, root first.
  [[nodiscard]] std::vector<std::string> take() {
    const Batch batch = pipeline.aggregator.take();
    std::vector<std::string> lines;
    for (const auto& [process, threads] : batch.processes) {
      std::string& line = lines.emplace_back(fmt::format("{} {}", process->pid, process->program));
      if (process->wait_status) line += fmt::format(" exit {}", *process->wait_status);
      for (const auto& [tid, thread] : threads) {
        for (const RawSample& sample : thread.series[SeriesId::kCpu]) {
          line += ":";
          for (const RawFrameId frame : batch.stacks.path(sample.stack))
            line += " " + name_of_frame(batch.frames[frame].key);
        }
      }
    }
    return lines;
  }

  [[nodiscard]] static CodeMapping mapping(std::uint64_t start, const std::string& path) {
    return {.start = start, .end = start + 0x1000, .inode = 1, .path = path};
  }

  std::map<Pid, ProcessInfo> proc;
  std::map<Pid, ocs_space> published;

 private:
  [[nodiscard]] Time now() override { return now_; }
  [[nodiscard]] std::vector<Pid> all_processes() override { return {}; }
  [[nodiscard]] ProcessInfo describe(Pid pid) override {
    return exists(pid) ? proc.at(pid) : ProcessInfo();
  }
  [[nodiscard]] std::optional<std::uint32_t> owner(Pid) override { return 0; }
  [[nodiscard]] bool exists(Pid pid) override { return proc.contains(pid); }
  [[nodiscard]] std::optional<std::uint32_t> real_user(Pid) override { return 0; }
  void follow(Pid, bool) override {}
  void forget(Pid pid, Time) override { published.erase(pid); }
  void publish(Pid pid, const ocs_space& space) override { published[pid] = space; }
  void classify(CodeFile&) override {}
  void load(CodeFile&, std::uint32_t) override {}
  std::shared_ptr<CodeFile> open(const CodeMapping& mapped, Time) override {
    for (const auto& file : files_) {
      if (file->path == mapped.path) return file;
    }
    return files_.emplace_back(std::make_shared<CodeFile>(
        CodeFile{static_cast<FileId>(files_.size() + 1), mapped.path, OCS_TABLE_PENDING}));
  }

  static ocs_header header(Time time, Pid pid, ocs_record_type type) {
    return {time, pid, pid, static_cast<std::uint16_t>(type), 0, 0};
  }
  void add(const auto& record) { pipeline.add(std::as_bytes(std::span(&record, 1))); }
  void apply(const ProcessEvent& event) {
    now_ = event.time;
    pipeline.processes.apply(ProcessEvents{{event}, event.time});
    pipeline.processes.publish();
  }
  [[nodiscard]] std::string name_of_frame(FrameKey key) const {
    if (key.kind == FrameKey::Kind::kIncomplete) return fmt::format("[{}]", kReasons.at(key.value));
    return fmt::format("{}+{:x}", files_.at(index_of(key.file) - 1)->path, key.value);
  }

  Settings settings_;
  Time now_ = 1;
  std::vector<std::uint32_t> words_ = std::vector<std::uint32_t>(OCS_SEGMENT_WORDS);
  Pool pool_{std::span(words_).first(words_.size() - DeferredUnwinder::kReservedWords)};
  std::vector<std::shared_ptr<CodeFile>> files_;
  Batch batch_;

 public:
  Pipeline pipeline{settings_, {}, *this, *this, pool_, words_, batch_};
};

}  // namespace ocs

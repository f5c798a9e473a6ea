#include "daemon/process/processes.h"

#include "symbolizer/base/text.h"

namespace ocs {
namespace {

std::string program_name(const Process& process) {
  const bool name_is_cut =
      process.name.size() + 1 == OCS_NAME_BYTES && process.executable.starts_with(process.name);
  return name_is_cut ? process.executable : process.name;
}

void name_recorded_process(const Process& process) {
  process.recorded->program = program_name(process);
  process.recorded->executable = process.executable;
}

bool has_native_ocaml(const Layout& layout) {
  return std::ranges::any_of(
      layout, [](const Mapping* each) { return each->file->kind == ocaml::Kind::kNative; });
}

}  // namespace

Process& Processes::begin(Pid pid, Time time, std::shared_ptr<RecordedProcess> recorded) {
  std::list<Process>& history = by_pid_[pid];
  if (!history.empty()) {
    Process& last = history.back();
    last.last_active = std::min(last.last_active, time);
    if (last.recorded != recorded && !last.recorded->end) last.recorded->end = time;
  }
  if (!recorded)
    recorded = std::make_shared<RecordedProcess>(RecordedProcess{.pid = pid, .start = time});
  stale_.insert(pid);
  return history.emplace_back(Process{pid, time, std::move(recorded)});
}

std::uint32_t Processes::user_of(Process& process) {
  // Only a pool that all users share has quotas, and reading a uid from /proc is slow.
  if (!has_quotas_) return 0;
  // Processes that exit before their uid can be read share one quota of the pool.
  constexpr std::uint32_t kUnknownUser = UINT32_MAX;
  if (!process.user) process.user = host_.real_user(process.pid).value_or(kUnknownUser);
  return *process.user;
}

Mapping Processes::open(Process& process, const CodeMapping& mapping, Time mapped_at) {
  auto file = files_.open(mapping, mapped_at);
  if (!process.program && mapping.inode != 0) {
    process.program = file;
    // The name comes from the mapping, as the CodeFile's path may be another hard link to the file.
    process.executable = base_name(mapping.path_before_deletion());
    if (!only_owner_ || process.start == 0) name_recorded_process(process);
  }
  if (only_owner_ && (file->secret || !file->loading))
    file->secret = host_.owner(process.pid) != only_owner_;
  if (!settings_.all) files_.load(*file, user_of(process));
  stale_.insert(process.pid);
  return {mapping.start, mapping.end, mapping.offset, std::move(file), mapped_at};
}

// Reads a process's mappings from /proc, as they may have changed since `unsure_from`. Samples from
// then until now match neither a replaced mapping nor a new one, so they are marked incomplete
// rather than misnamed.
Process& Processes::read_from_proc(Pid pid, Time unsure_from) {
  Process* process = find(pid, kForever);
  if (process == nullptr || !process->is_running()) process = &begin(pid, unsure_from, nullptr);
  const Time sure_from = unsure_from == 0 ? 0 : host_.now();
  const auto [listed, name, arguments] = host_.describe(pid);
  if (!listed.empty()) {
    process->recorded->program = process->name = name;
    process->recorded->command = process->command =
        command_line(arguments.substr(0, OCS_COMMAND_BYTES));
    process->program = nullptr;
  }
  std::vector<Mapping> present;
  present.reserve(listed.size());
  for (const CodeMapping& mapping : listed) present.push_back(open(*process, mapping, sure_from));
  process->space.keep_only(present, unsure_from);
  for (Mapping& mapping : present) process->space.map(std::move(mapping));
  return *process;
}

void Processes::adopt(Pid pid) {
  if (!settings_.all) host_.follow(pid, false);
  read_from_proc(pid, 0);
}

void Processes::expect(Pid pid) {
  host_.follow(pid, true);
  begin(pid, host_.now(), nullptr);
}

void Processes::apply(const ProcessEvent& event) {
  Process* process = find(event.kind == ProcessEvent::kFork ? event.parent : event.pid, kForever);
  if (process != nullptr && process->last_active < event.time) process = nullptr;

  if (event.kind == ProcessEvent::kFork) {
    if (process == nullptr) {
      // A process that we do not follow has reused this PID. Ignore its events from here on.
      if (Process* old = find(event.pid, kForever))
        old->last_active = std::min(old->last_active, event.time);
      return;
    }
    Process& child = begin(event.pid, event.time, nullptr);
    child.space = process->space.copy(event.time);
    child.forked = true;
    child.name = process->name;
    child.executable = process->executable;
    child.program = process->program;
    child.recorded->launchers = child.launchers = process->launchers;
    child.recorded->program = process->recorded->program;
    child.recorded->executable = process->recorded->executable;
    child.recorded->command = process->recorded->command;
  } else if (event.kind == ProcessEvent::kExec) {
    if (process == nullptr && !settings_.all) return;
    // With --all, an exec starts a new RecordedProcess, so that a process's other programs are not
    // recorded with its OCaml one.
    Process& next = begin(event.pid, event.time, settings_.all ? nullptr : process->recorded);
    next.name = event.name;
    next.replaces_previous = process != nullptr;
    // For a client of the service, the name waits for the BPF exec record, which shows that the
    // client's user still owns the process.
    if (!only_owner_) next.recorded->command = next.recorded->program = next.name;
  } else if (process != nullptr) {
    process->space.map(open(*process, event.mapping, event.time));
  }
}

// A program that execs what its arguments name, as `env` and `dune exec` do, is no front for that.
// Nor is the parent of a fork.
void Processes::note_launchers(Process& process) {
  constexpr std::size_t kMostLaunchers = 4;
  const std::list<Process>& history = by_pid_.at(process.pid);
  const auto previous = std::ranges::adjacent_find(
      history, [&](const Process&, const Process& next) { return &next == &process; });
  if (process.replaces_previous && previous != history.end() && !previous->forked &&
      !previous->command.empty()) {
    process.launchers = previous->launchers;
    const std::string& command = previous->command;
    const bool is_named = command.find(process.name, command.find(' ')) != std::string::npos;
    const std::string name = program_name(*previous);
    if (!is_named && process.launchers.size() < kMostLaunchers &&
        std::ranges::count(process.launchers, name) == 0)
      process.launchers.push_back(name);
  }
  process.recorded->launchers = process.launchers;
}

void Processes::note_exec(const ocs_header& header, std::string_view arguments) {
  Process& process = find_followed(header.pid, header.time);
  name_recorded_process(process);
  process.recorded->note_owner(header.owner);
  if (!arguments.empty()) process.recorded->command = process.command = command_line(arguments);
  note_launchers(process);
  republish(header.pid);
}

std::set<std::uint32_t> Processes::take_owners_of_unexamined() {
  std::set<std::uint32_t> owners;
  for (const auto& recorded : std::exchange(newly_unexamined_, {}))
    owners.insert(recorded->owner.value_or(0));
  return owners;
}

bool Processes::any_of_interest() const {
  return std::ranges::any_of(by_pid_,
                             [](const auto& entry) { return entry.second.back().is_sampled(); });
}

void Processes::for_each_sampled(const std::function<void(const Process&)>& visit) const {
  for (const auto& [pid, history] : by_pid_) {
    if (history.back().is_sampled()) visit(history.back());
  }
}

bool Processes::is_alive(Pid pid) {
  const Process* process = find(pid, kForever);
  return process != nullptr && process->is_running();
}

void Processes::apply(const ProcessEvents& drained) {
  for (const ProcessEvent& event : drained.events) apply(event);
  if (drained.lost_from != kForever) recover_from_loss(drained.lost_from);
  known_to_ = drained.complete_to;
}

void Processes::recover_from_loss(Time lost_from) {
  std::set<Pid> pids;
  for (const auto& [pid, history] : by_pid_) {
    if (history.back().is_running()) pids.insert(pid);
  }
  if (settings_.all) std::ranges::copy(host_.all_processes(), std::inserter(pids, pids.end()));
  for (const Pid pid : pids) read_from_proc(pid, lost_from);
}

Process* Processes::find(Pid pid, Time time) {
  const auto history = by_pid_.find(pid);
  if (history == by_pid_.end()) return nullptr;
  const auto started = [&](const Process& process) { return process.start <= time; };
  const auto found = std::find_if(history->second.rbegin(), history->second.rend(), started);
  return found == history->second.rend() ? nullptr : &*found;
}

Process& Processes::find_followed(Pid pid, Time time) {
  Process* process = find(pid, time);
  return process != nullptr ? *process : read_from_proc(pid, time);
}

Processes::Selection Processes::select(Process& process, Time time) {
  if (!settings_.all) return Selection::kWanted;
  const auto is_its_name = [&](const std::string& name) {
    return name == process.executable || name == process.name ||
           std::ranges::count(process.launchers, name) != 0;
  };
  if ((!settings_.only_programs.empty() &&
       std::ranges::none_of(settings_.only_programs, is_its_name)) ||
      std::ranges::any_of(settings_.excluded_programs, is_its_name)) {
    return Selection::kIgnored;
  }
  const Layout layout = process.space.at(time);
  if (has_native_ocaml(layout)) {
    for (const Mapping* mapping : layout) files_.load(*mapping->file, user_of(process));
    return Selection::kWanted;
  }
  Selection selection = Selection::kIgnored;
  for (const Mapping* mapping : layout) {
    if (!mapping->file->kind) selection = Selection::kUndecided;
    files_.classify(*mapping->file);
  }
  if (selection == Selection::kIgnored && process.program && process.program->unreadable &&
      !process.program->secret && !std::exchange(process.unexamined, true)) {
    unexamined_++;
    newly_unexamined_.push_back(process.recorded);
  }
  return selection;
}

void Processes::publish(Process& process) {
  const Selection selection = select(process, known_to_);
  process.ignored = selection == Selection::kIgnored;
  const Layout layout = selection == Selection::kWanted ? process.space.at(known_to_) : Layout();
  if (has_native_ocaml(layout)) {
    for (const Mapping* mapping : layout) mapping->file->serves_ocaml = true;
  }
  const std::vector<ocs_mapping> mappings = encode_layout(layout);
  if (selection == Selection::kWanted && settings_.all) host_.follow(process.pid, false);
  const auto may_get_table = [](const ocs_mapping& m) {
    return m.status == OCS_TABLE_PENDING || m.status == OCS_POOL_FULL;
  };
  if (selection == Selection::kUndecided || std::ranges::any_of(mappings, may_get_table))
    waiting_.insert(process.pid);

  // The old list of mappings is released only after the BPF programs have been given the new one.
  Pool::Block old_block;
  const auto bytes = std::as_bytes(std::span(mappings));
  if (!process.published_block ||
      !std::ranges::equal(bytes, std::as_bytes(std::span(process.published)))) {
    old_block = std::exchange(
        process.published_block,
        pool_.store(bytes, Pool::Priority::kOCaml, mappings.empty() ? 0 : user_of(process)));
    process.serial = next_serial();
    // Long lists of mappings are published less often. Replaced lists stay in the pool for a while,
    // so a program that loads a thousand plugins would otherwise fill it.
    constexpr std::size_t kSmallList = 32;
    constexpr Time kPausePerMapping = 50'000;
    process.next_publication =
        known_to_ + (std::max(mappings.size(), kSmallList) - kSmallList) * kPausePerMapping;
    process.published = mappings;
  }
  std::uint16_t poller = OCS_NO_ROLE;
  for (const Mapping* mapping : layout) {
    if (const auto& info = mapping->file->info) poller = std::max(poller, info->poller);
  }
  process.has_event_loop = poller != OCS_NO_ROLE;
  has_had_event_loop_ |= process.has_event_loop;
  const Pool::Block& block = process.published_block;
  host_.publish(process.pid,
                {.as_of = known_to_,
                 .serial = process.serial,
                 .mappings = block ? block->start : 0,
                 .count = block ? static_cast<std::uint32_t>(process.published.size()) : 0,
                 .ignored = static_cast<std::uint16_t>(process.ignored),
                 .poller = poller,
                 .gc_phase = find_gc_phase(layout)});
}

void Processes::publish() {
  std::erase_if(stale_, [&](Pid pid) {
    Process* process = find(pid, kForever);
    if (process == nullptr || !process->is_running()) return true;
    if (known_to_ < process->next_publication) return false;
    publish(*process);
    return true;
  });
}

void Processes::forget_before(Time time) {
  for (auto entry = by_pid_.begin(); entry != by_pid_.end();) {
    auto& [pid, history] = *entry;
    // A process can vanish without an exit record, which may have been lost or never sent.
    if (Process& last = history.back(); last.is_running() && !host_.exists(pid)) {
      last.recorded->end = last.last_active = host_.now();
    }
    const Time last_active = history.back().last_active;
    std::erase_if(history, [&](const Process& process) { return process.last_active < time; });
    for (Process& process : history) process.space.forget_before(time);
    if (!history.empty()) {
      ++entry;
      continue;
    }
    host_.forget(pid, last_active);
    waiting_.erase(pid);
    entry = by_pid_.erase(entry);
  }
}

}  // namespace ocs

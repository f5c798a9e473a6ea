#include "cli/terminal/thread_list.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "cli/terminal/text_table.h"
#include "daemon/model/thread_roles.h"
#include "symbolizer/model/recursion.h"
#include "symbolizer/ocaml/libraries.h"

namespace ocs {
namespace {

// A recursive cycle of up to kLongestCycle frames is printed once, with a repeat count.
constexpr std::size_t kLongestCycle = 16;

std::string line_of(const SourceFrame& frame) {
  return printable(frame.line == 0
                       ? frame.function
                       : fmt::format("{}  {}:{}", frame.function, frame.file, frame.line));
}

std::string line_of(const Profile& profile, FrameId id) {
  const Function& function = profile.functions[profile.frames[id].function];
  return line_of({function.name, function.file, profile.frames[id].line});
}

// Returns a line of text for each frame of a thread, leaf first, without the kernel's frames. A
// helper thread with nothing to do has none, as its stack would only distract.
std::vector<std::string> lines_of(const Profile& profile, const ThreadStack& thread) {
  std::vector<std::string> lines;
  if (thread.wait == Category::kIdle &&
      (thread.name == kBackupThread || thread.name == kTickThread || thread.name == kPoolWorker))
    return lines;
  for (auto id = thread.frames.rbegin(); id != thread.frames.rend(); ++id) {
    if (profile.frames[*id].category != Category::kKernel) lines.push_back(line_of(profile, *id));
  }
  return lines;
}

void print_frames(std::span<const std::string> lines, bool folds) {
  for (std::size_t printed = 0; !lines.empty(); printed++) {
    if (folds && printed == 2 * kFoldKeepsAtEachEnd && lines.size() > 2 * kFoldKeepsAtEachEnd) {
      print_line(fmt::format("  [{} frames; --recursion keep shows them]",
                             lines.size() - kFoldKeepsAtEachEnd),
                 Colour::kDim);
      lines = lines.last(kFoldKeepsAtEachEnd);
    }
    std::size_t period = 1;
    std::size_t repeats = 0;
    for (std::size_t each = 1;
         folds && each <= std::min(kLongestCycle, lines.size() / 2) && repeats < 2; each++) {
      const auto same = std::ranges::mismatch(lines, lines.subspan(each)).in1 - lines.begin();
      repeats = static_cast<std::size_t>(same) / each;
      period = each;
    }
    if (repeats < 2) std::tie(period, repeats) = std::pair(1U, 0U);
    for (const std::string& line : lines.first(period)) print_line("  " + line);
    if (repeats != 0) {
      print_line(
          fmt::format("  [{} {} more times]",
                      period == 1 ? "that frame" : fmt::format("those {} frames", period), repeats),
          Colour::kDim);
    }
    lines = lines.subspan(period * (repeats + 1));
  }
}

std::string describe_state(const ThreadStack& thread) {
  std::string text = thread.state();
  if (text == "blocked")
    text += fmt::format(": {}", name_of(thread.wait.value_or(Category::kOther)));
  if (!thread.holder) return text;
  // The remark for each state of a holder, in the order of LockHolder::State.
  constexpr std::array kRemarks = {
      "", ", which has ended or is from before a fork",
      " of its own PID namespace, which has ended or is from before a fork"};
  return fmt::format("{}; {} is held by thread {}{}", text, thread.lock, thread.holder->tid,
                     kRemarks.at(static_cast<std::size_t>(thread.holder->state) % kRemarks.size()));
}

void print_deadlock(const Profile& profile, std::span<const ThreadStack* const> cycle) {
  print_line(cycle.size() == 1
                 ? "deadlock: a thread waits for a lock that it holds itself"
                 : fmt::format("deadlock: {} threads each wait for a lock that the next one holds",
                               cycle.size()),
             Colour::kRed);
  for (const ThreadStack* thread : cycle) {
    const auto caller =
        std::find_if(thread->frames.rbegin(), thread->frames.rend(), [&](FrameId id) {
          const Frame& frame = profile.frames[id];
          return frame.category == Category::kOCaml &&
                 !ocaml::is_library_call(profile.functions[frame.function].name);
        });
    print_line(
        fmt::format("  thread {} waits for {} that thread {} holds{}", thread->tid, thread->lock,
                    thread->holder.value_or(LockHolder()).tid,
                    caller == thread->frames.rend() ? "" : ", in " + line_of(profile, *caller)));
  }
  print_line("");
}

}  // namespace

void print_threads(const Profile& profile, std::span<const ThreadStack> threads, bool folds) {
  for (const auto& cycle : find_deadlocks(threads)) print_deadlock(profile, cycle);
  const bool has_domains =
      std::ranges::any_of(threads, [](const ThreadStack& each) { return each.domain > 0U; });
  std::vector<std::pair<std::vector<std::string>, std::vector<Pid>>> groups;
  std::map<std::vector<std::string>, std::size_t> indexes;
  for (const ThreadStack& thread : threads) {
    std::vector<std::string> lines = lines_of(profile, thread);
    const std::string domain =
        has_domains && thread.domain ? fmt::format("domain {}", *thread.domain) : "";
    lines.push_back(fmt::format("({}), {}",
                                domain.empty()                 ? thread.name
                                : thread.name == kDomainThread ? domain
                                                               : thread.name + ", " + domain,
                                describe_state(thread)));
    const auto [entry, added] = indexes.try_emplace(lines, groups.size());
    if (added) groups.emplace_back(std::move(lines), std::vector<Pid>());
    groups[entry->second].second.push_back(thread.tid);
  }
  for (const auto& [lines, ids] : groups) {
    if (&lines != &groups.front().first) print_line("");
    print_line(fmt::format("thread{} {} {}", ids.size() == 1 ? "" : "s", fmt::join(ids, ", "),
                           lines.back()),
               Colour::kBold);
    print_frames(std::span(lines).first(lines.size() - 1), folds);
  }
}

void print_tasks(std::span<const TaskGroup> groups, bool folds) {
  if (groups.empty()) print_line("\nno Lwt promise is awaited, and no fiber is suspended");
  for (const auto& [kind, count, frames, waits_for] : groups) {
    print_line("");
    print_line(printable(fmt::format(
                   "{} {}{}{}{}", count, kind == "fiber" ? "suspended fiber" : "Lwt task",
                   count == 1 ? "" : "s", waits_for.empty() ? "" : ", waiting for ",
                   fmt::join(waits_for, " or "))),
               Colour::kBold);
    std::vector<std::string> lines;
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame)
      lines.push_back(line_of(*frame));
    print_frames(lines, folds);
  }
}

nlohmann::json json_of_threads(const Profile& profile, std::span<const ThreadStack> threads) {
  nlohmann::json document = {{"threads", nlohmann::json::array()},
                             {"deadlocks", nlohmann::json::array()}};
  for (const ThreadStack& thread : threads) {
    nlohmann::json& fields =
        document["threads"].emplace_back(nlohmann::json{{"tid", thread.tid},
                                                        {"name", thread.name},
                                                        {"state", thread.state()},
                                                        {"frames", nlohmann::json::array()}});
    for (const FrameId frame : thread.frames)
      fields["frames"].push_back(profile.functions[profile.frames[frame].function].name);
    if (thread.wait) fields["wait"] = name_of(*thread.wait);
    if (thread.domain) fields["domain"] = *thread.domain;
    if (thread.holder)
      fields.update({{"holder", thread.holder->tid},
                     {"holder_ended", thread.holder->state != LockHolder::State::kAlive}});
  }
  for (const auto& cycle : find_deadlocks(threads)) {
    nlohmann::json& ids = document["deadlocks"].emplace_back();
    for (const ThreadStack* thread : cycle) ids.push_back(thread->tid);
  }
  return document;
}

nlohmann::json json_of_tasks(std::span<const TaskGroup> groups) {
  nlohmann::json list = nlohmann::json::array();
  for (const auto& [kind, count, frames, waits_for] : groups) {
    nlohmann::json& fields =
        list.emplace_back(nlohmann::json{{"kind", printable(kind)},
                                         {"count", count},
                                         {"frames", nlohmann::json::array()},
                                         {"waits_for", nlohmann::json::array()}});
    for (const SourceFrame& frame : frames) fields["frames"].push_back(printable(frame.function));
    for (const std::string& event : waits_for) fields["waits_for"].push_back(printable(event));
  }
  return list;
}

}  // namespace ocs

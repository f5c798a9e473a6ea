// `ocsampled stacks` prints where each thread of a process is now.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "cli/client/client.h"
#include "cli/client/through_service.h"
#include "cli/commands/commands.h"
#include "cli/commands/target.h"
#include "cli/terminal/text_table.h"
#include "daemon/drivers/record.h"
#include "daemon/files/missing_names.h"
#include "daemon/linux/requirements.h"
#include "daemon/live/live_host.h"
#include "daemon/model/build_profile.h"
#include "symbolizer/base/text.h"

namespace ocs {
namespace {

// A recursive cycle of up to kLongestCycle frames is printed once, with a repeat count.
constexpr std::size_t kLongestCycle = 16;

struct StacksOptions {
  Pid pid = 0;
  bool json = false;
  Recursion recursion = Recursion::kFold;
  std::string socket;
};

struct ThreadStack {
  Pid tid;
  std::string name;
  std::optional<Category> wait;
  std::vector<FrameId> frames;  // `frames` runs from the root to the leaf.

  [[nodiscard]] const char* state() const {
    return !wait                          ? "running"
           : wait == Category::kNoFreeCpu ? "runnable"
           : wait == Category::kStopped   ? "stopped"
                                          : "blocked";
  }
};

std::vector<ThreadStack> threads_of(const Profile& profile, Pid pid) {
  std::vector<ThreadStack> threads;
  for (const Track& track : profile.tracks) {
    const auto* samples = std::ranges::find(track.series, false, &std::vector<Sample>::empty);
    if (track.pid != std::to_string(pid) || samples == track.series.end()) continue;
    ThreadStack& thread = threads.emplace_back(
        ThreadStack{static_cast<Pid>(std::stoul(track.tid)),
                    track.main ? track.name : track.name.substr(0, track.name.rfind(' ')),
                    {},
                    profile.stacks.path(samples->front().stack)});
    if (const Category last = profile.frames[thread.frames.back()].category; is_wait(last)) {
      thread.wait = last;
      thread.frames.pop_back();
    }
  }
  return threads;
}

void print_stacks_as_json(const Profile& profile, const std::vector<ThreadStack>& threads) {
  nlohmann::json list = nlohmann::json::array();
  for (const ThreadStack& thread : threads) {
    std::vector<std::string> names;
    names.reserve(thread.frames.size());
    for (const FrameId frame : thread.frames)
      names.push_back(profile.functions[profile.frames[frame].function].name);
    list.push_back(
        {{"tid", thread.tid}, {"name", thread.name}, {"state", thread.state()}, {"frames", names}});
    if (thread.wait) list.back()["wait"] = name_of(*thread.wait);
  }
  print_line(nlohmann::json{{"threads", list}}.dump(1));
}

// Returns a line of text for each frame of a thread, leaf first, without the kernel's frames.
std::vector<std::string> lines_of(const Profile& profile, const ThreadStack& thread) {
  std::vector<std::string> lines;
  for (auto id = thread.frames.rbegin(); id != thread.frames.rend(); ++id) {
    const Frame& frame = profile.frames[*id];
    const Function& function = profile.functions[frame.function];
    if (frame.category == Category::kKernel) continue;
    lines.push_back(frame.line == 0
                        ? function.name
                        : fmt::format("{}  {}:{}", function.name, function.file, frame.line));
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

void print_stacks(const Profile& profile, const std::vector<ThreadStack>& threads, bool folds) {
  std::vector<std::pair<std::vector<std::string>, std::vector<Pid>>> groups;
  std::map<std::vector<std::string>, std::size_t> indexes;
  for (const ThreadStack& thread : threads) {
    std::vector<std::string> lines = lines_of(profile, thread);
    const bool says_why = thread.state() == std::string_view("blocked");
    lines.push_back(fmt::format(
        "({}), {}{}", thread.name, thread.state(),
        says_why ? fmt::format(": {}", name_of(thread.wait.value_or(Category::kOther))) : ""));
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

int show_stacks(const StacksOptions& options) {
  std::ignore = find_target(options.pid);
  const std::string socket = choose_socket(options.socket);
  if (socket.empty()) require_usable_system();
  const Settings settings{.max_overhead_percent = 25, .recursion = Recursion::kKeep};
  const Target target{{options.pid}};
  if (socket.empty()) require_native_ocaml(options.pid, settings.parser_timeout);
  Batch batch =
      socket.empty()
          ? dump_threads(*open_live_host(settings, {Access::of_self()}), settings, target).batch
          : dump_threads_through(socket, settings, target).batch;
  add_missing_names(batch, !socket.empty());
  Profile profile = build_profile(
      std::move(batch), {Recursion::kKeep, TrackMode::kProcess, /*hides_idle_threads=*/false});
  // Text output folds recursion itself, with a repeat count for each cycle, which says more than
  // the elided frames of `shorten_recursion` would.
  const bool folds = options.recursion == Recursion::kFold;
  if (options.json || !folds) shorten_recursion(profile, options.recursion);
  const std::vector<ThreadStack> threads = threads_of(profile, options.pid);
  if (threads.empty())
    throw Error(fmt::format("process {} has exited", options.pid),
                "look up its id with pgrep or ps");
  options.json ? print_stacks_as_json(profile, threads) : print_stacks(profile, threads, folds);
  return 0;
}

}  // namespace

void add_stacks(CLI::App& parent, Action& action) {
  auto [app, options] = add_command(parent, "stacks", "Print where each thread of a process is now",
                                    action, show_stacks);
  add_pid(app, options.pid)->required();
  app.add_flag("--json", options.json, "Print JSON");
  add_recursion(app, options.recursion);
  add_socket(app, options.socket);
}

}  // namespace ocs

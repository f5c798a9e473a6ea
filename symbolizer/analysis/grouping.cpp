#include "symbolizer/analysis/grouping.h"

#include <fmt/core.h>

#include "symbolizer/base/text.h"
#include "symbolizer/model/depth_first.h"
#include "symbolizer/ocaml/runtime_functions.h"

namespace ocs {
namespace {

std::string module_name(const Profile& profile, const Frame& frame) {
  const Function& function = profile.functions[frame.function];
  if (const auto module = module_of(function.name); !module.empty()) return std::string(module);
  if (frame.category == Category::kKernel) return "[kernel]";
  if (frame.category == Category::kOther || is_wait(frame.category)) return function.name;
  if (frame.category != Category::kC && frame.category != Category::kOCaml) return "[runtime]";
  if (function.library == kNone<LibraryId>) return "[C]";
  return fmt::format("[{}]", base_name(profile.libraries[function.library].path));
}

// Keeps, for each stack, the group that `choose` picks of its last frame's and its caller's.
template <typename Choose>
Grouping group_calls(const Profile& profile, const std::string& function, Choose choose) {
  Grouping functions = by_function(profile);
  const GroupId subject = functions.names.add(function);
  Grouping calls{std::move(functions.names), {}};
  for (const StackId stack : profile.stacks.nodes().ids()) {
    const StackId parent = profile.stacks.nodes()[stack].parent;
    const GroupId group = parent == kNone<StackId>
                              ? kNone<GroupId>
                              : choose(subject, functions.stacks[parent].last_frame,
                                       functions.stacks[stack].last_frame);
    calls.stacks.add({group, group});
  }
  return calls;
}

}  // namespace

std::string_view module_of(std::string_view function) {
  std::size_t end = 0;
  for (std::size_t start = 0; start < function.size(); start = end + 1) {
    const std::size_t dot = function.find_first_of(".(+: ", start);
    if (function[start] < 'A' || function[start] > 'Z' || dot == std::string_view::npos ||
        function[dot] != '.')
      break;
    end = dot;
  }
  return function.substr(0, end);
}

Grouping group_frames(const Profile& profile,
                      const std::function<std::string(const Frame&)>& name_of) {
  Grouping grouping;
  Table<FrameId, GroupId> groups;
  for (const Frame& frame : profile.frames) groups.add(grouping.names.add(name_of(frame)));
  for (const auto& node : profile.stacks.nodes())
    grouping.stacks.add({groups[node.key], groups[node.key]});
  return grouping;
}

Grouping by_function(const Profile& profile) {
  return group_frames(profile,
                      [&](const Frame& frame) { return profile.functions[frame.function].name; });
}

Grouping by_module(const Profile& profile) {
  return group_frames(profile, [&](const Frame& frame) { return module_name(profile, frame); });
}

Grouping by_line(const Profile& profile) {
  return group_frames(profile, [&](const Frame& frame) {
    const Function& function = profile.functions[frame.function];
    if (frame.line == 0) return "unknown line in " + function.name;
    return fmt::format("{}:{} in {}", function.file, frame.line, function.name);
  });
}

Grouping by_category(const Profile& profile) {
  return group_frames(profile, [](const Frame& frame) {
    return frame.activity == Activity::kDomainSync ? name_of(frame.activity)
                                                   : name_of(frame.category);
  });
}

Grouping by_waiter(const Profile& profile) {
  const auto waiters =
      fold_paths(profile.stacks, kNone<FunctionId>, [&](FunctionId above, FrameId id) {
        const Frame& frame = profile.frames[id];
        const bool is_own = frame.category == Category::kOCaml &&
                            !ocaml::is_library_call(profile.functions[frame.function].name);
        return is_own ? frame.function : above;
      });
  Grouping grouping;
  for (const StackId stack : waiters.ids()) {
    const Category kind = profile.frames[profile.stacks.nodes()[stack].key].category;
    const GroupId group =
        !is_wait(kind)
            ? kNone<GroupId>
            : grouping.names.add(fmt::format("{}, {}", name_of(kind),
                                             waiters[stack] == kNone<FunctionId>
                                                 ? "outside OCaml code"
                                                 : "in " + profile.functions[waiters[stack]].name));
    grouping.stacks.add({kNone<GroupId>, group});
  }
  return grouping;
}

Grouping by_caller(const Profile& profile, const std::string& function) {
  return group_calls(profile, function, [](GroupId subject, GroupId caller, GroupId callee) {
    return callee == subject ? caller : kNone<GroupId>;
  });
}

Grouping by_callee(const Profile& profile, const std::string& function) {
  return group_calls(profile, function, [](GroupId subject, GroupId caller, GroupId callee) {
    return caller == subject ? callee : kNone<GroupId>;
  });
}

void credit_roots(const Profile& profile, Grouping& grouping, bool keeps_frames) {
  for (const StackId stack : grouping.stacks.ids()) {
    const StackId parent = profile.stacks.nodes()[stack].parent;
    if (parent == kNone<StackId>) continue;
    grouping.stacks[stack].innermost = grouping.stacks[parent].innermost;
    if (!keeps_frames) grouping.stacks[stack].last_frame = kNone<GroupId>;
  }
}

void regroup(Profile& profile, const Grouping& grouping) {
  const auto old_stacks = std::exchange(profile.stacks, {});
  const auto old_frames = std::exchange(profile.frames, {});
  profile.libraries = {};
  profile.symbols = {};
  profile.functions = {};
  Table<GroupId, FrameId> frames(grouping.names.size(), kNone<FrameId>);
  const auto push = [&](StackId stack, GroupId group, Category category) {
    if (frames[group] == kNone<FrameId>)
      frames[group] =
          profile.frames.add({profile.functions.add({grouping.names[group]}), category});
    if (stack != kNone<StackId> && profile.stacks.nodes()[stack].key == frames[group]) return stack;
    return profile.stacks.intern(stack, frames[group]);
  };

  Table<StackId, StackId> paths;
  for (const StackId stack : old_stacks.nodes().ids()) {
    const auto [frame, parent] = old_stacks.nodes()[stack];
    const StackId above = parent == kNone<StackId> ? parent : paths[parent];
    const GroupId group = grouping.stacks[stack].last_frame;
    paths.add(group == kNone<GroupId> ? above : push(above, group, old_frames[frame].category));
  }
  for_each_stack(profile, [&](StackId& stack) {
    stack = push(paths[stack], grouping.stacks[stack].innermost, Category::kOther);
  });
}

}  // namespace ocs

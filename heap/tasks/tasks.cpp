#include "heap/tasks/tasks.h"

#include <map>

#include "heap/tasks/promise_chains.h"
#include "symbolizer/ocaml/libraries.h"
#include "symbolizer/ocaml/runtime_functions.h"

namespace ocs::heap {
namespace {

TaskGroup describe_fibers(const Program& program, std::span<const Address> calls,
                          std::uint64_t count) {
  TaskGroup group{"fiber", count};
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    for (SourceFrame& frame : program.frames_at(*call)) {
      if (ocaml::is_glue(frame.function)) continue;
      // The outermost of the library's functions under the program's own says best what it is for.
      if (ocaml::is_programs_own(frame.function)) group.waits_for.clear();
      if (const std::string_view event = ocaml::event_awaited_in(frame.function);
          !event.empty() && group.waits_for.empty())
        group.waits_for.emplace_back(event);
      group.frames.push_back(std::move(frame));
    }
  }
  return group;
}

std::vector<TaskGroup> group_fibers(Blocks& blocks, const Marks& marks) {
  std::map<std::vector<Address>, std::uint64_t> counts;
  marks.for_each_block([&](Block block) {
    if (!blocks.program.release->is_continuation(blocks.header(block))) return;
    // A continuation that has been resumed has no fiber.
    if (const std::vector<Address> calls = blocks.suspended_calls(block); !calls.empty())
      counts[calls]++;
  });
  std::vector<TaskGroup> groups;
  groups.reserve(counts.size());
  for (const auto& [calls, count] : counts)
    groups.push_back(describe_fibers(blocks.program, calls, count));
  return groups;
}

}  // namespace

std::vector<TaskGroup> find_tasks(Blocks& blocks, const Marks& marks) {
  std::vector<TaskGroup> groups =
      group_promise_chains(blocks.program, read_pending_promises(blocks, marks));
  std::ranges::move(group_fibers(blocks, marks), std::back_inserter(groups));
  std::ranges::stable_sort(groups, std::greater{}, &TaskGroup::count);
  return groups;
}

}  // namespace ocs::heap

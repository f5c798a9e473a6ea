#include "daemon/snapshot/retainer_batch.h"

namespace ocs {
namespace {

// Returns the Role that gives a frame the same category as the retainer has.
Role role_of_retainer(const heap::Retainer& retainer) {
  if (retainer.category == Category::kOCaml) return Role::kOCaml;
  return retainer.category == Category::kRuntime ? Role::kRuntime : Role::kLabel;
}

}  // namespace

Batch batch_of_retainers(std::span<const heap::Retainer> retainers, RecordedProcess process) {
  Batch batch;
  batch.end = batch.interval = kMillisecond;
  batch.files[FileId{0}] = {};
  const Pid pid = process.pid;
  Thread thread{process.program, {}};
  std::map<std::pair<std::string, Role>, RawFrameId> frames;
  std::vector<RawStackId> stacks;
  for (const heap::Retainer& retainer : retainers) {
    const bool is_root = retainer.parent == UINT32_MAX;
    if (!is_root && retainer.parent >= stacks.size())
      throw Error("the result of the analysis makes no sense");
    const Role role = role_of_retainer(retainer);
    const auto [frame, added] = frames.try_emplace({retainer.name, role});
    if (added) frame->second = batch.frames.add({{}, label(retainer.name, role)});
    stacks.push_back(
        batch.stacks.intern(is_root ? kNone<RawStackId> : stacks[retainer.parent], frame->second));
    if (retainer.bytes != 0)
      thread.series[SeriesId::kRetained].push_back({0, retainer.bytes, stacks.back()});
  }
  batch.processes.push_back({std::make_shared<RecordedProcess>(std::move(process))});
  batch.processes.back().threads[pid] = std::move(thread);
  return batch;
}

}  // namespace ocs

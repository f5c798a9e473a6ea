#include "daemon/capture/export.h"
#include "symbolizer/profile/depth_first.h"
#include "symbolizer/profile/namesakes.h"
#include "symbolizer/profile/stack_builder.h"

namespace ocs {

Table<RawStackId, StackId> export_stacks(const RawStacks& stacks, const FrameNames& names,
                                         Profile& profile) {
  StackBuilder builder(profile);
  std::unordered_map<FrameKey, PlaceId> places;
  const auto push = [&](StackBuilder::Tip caller, FrameKey key) {
    const auto [place, added] = places.try_emplace(key);
    if (added) {
      const auto* file = names.file_of(key);
      place->second =
          builder.add_place(names.location_of(key), file != nullptr ? &file->library : nullptr);
    }
    return builder.push(caller, place->second);
  };
  Table<RawStackId, StackId> exported;
  for (const StackBuilder::Tip& tip : fold_paths(stacks, StackBuilder::Tip{}, push))
    exported.add(tip.stack);
  separate_namesakes({&profile});
  return exported;
}

}  // namespace ocs

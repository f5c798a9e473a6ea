#include "symbolizer/analysis/stalls.h"

#include "symbolizer/analysis/own_code.h"
#include "symbolizer/ocaml/libraries.h"

namespace ocs {
namespace {

constexpr std::size_t kMostStallCallers = 3;

// A stack that has none of the program's functions in the loop is named by its innermost OCaml
// function, or else by its root.
void name_handler(const Profile& profile, const OwnCode& code, StackId stack, Stall& stall) {
  std::vector<std::string> own;
  std::string innermost;
  const std::vector<FrameId> path = profile.stacks.path(stack);
  for (auto id = path.rbegin(); id != path.rend() && own.size() <= kMostStallCallers; ++id) {
    const Frame& frame = profile.frames[*id];
    const std::string& name = profile.functions[frame.function].name;
    if (frame.category != Category::kOCaml) continue;
    if (innermost.empty()) innermost = name;
    if (ocaml::runs_event_loop(name)) break;
    if (code.has(frame) && ocaml::is_programs_own(name) && std::ranges::count(own, name) == 0)
      own.push_back(name);
  }
  if (own.empty())
    own.push_back(innermost.empty() ? profile.functions[profile.frames[path.front()].function].name
                                    : innermost);
  if (const Category last = profile.frames[path.back()].category; is_wait(last))
    stall.wait = name_of(last);
  stall.function = own.front();
  stall.callers.assign(own.begin() + 1, own.end());
}

}  // namespace

std::vector<Stall> find_stalls(const Profile& profile) {
  std::vector<Stall> stalls;
  if (!profile.has_samples(SeriesId::kTurn)) return stalls;
  const OwnCode own(profile);
  for (const Track& track : profile.tracks) {
    for (const Sample& turn : track.series[SeriesId::kTurn]) {
      // Times are cut to microseconds, as in a profile file, so that both give the same stalls.
      const std::uint64_t end = turn.time / 1000 * 1000;
      name_handler(profile, own, turn.stack,
                   stalls.emplace_back(
                       Stall{&track, end - std::min(end, turn.weight), turn.weight, {}, {}}));
    }
  }
  std::ranges::stable_sort(stalls, std::greater{}, &Stall::duration);
  return stalls;
}

}  // namespace ocs

#include "symbolizer/model/recursion.h"

#include <rapidcheck.h>

#include <set>

#include "symbolizer/analysis/reshape.h"
#include "tests/unit/catch.h"

namespace ocs {
namespace {

using Names = std::vector<std::string>;

Names shorten(const Names& names, Recursion mode, const std::set<std::string>& hidden = {}) {
  Profile profile;
  std::map<std::string, FrameId> frames;
  StackId stack = kNone<StackId>;
  for (const std::string& name : names) {
    if (!frames.contains(name)) frames[name] = profile.frames.add({profile.functions.add({name})});
    stack = profile.stacks.intern(stack, frames[name]);
  }
  profile.tracks.emplace_back().series[SeriesId::kCpu].push_back({0, 1, stack});
  shorten_recursion(profile, mode);
  hide_frames(
      profile,
      [&](const Frame& frame, bool) {
        return hidden.contains(profile.functions[frame.function].name) ? Visibility::kHidden
                                                                       : Visibility::kShown;
      },
      "[hidden]");
  Names result;
  for (const FrameId frame :
       profile.stacks.path(profile.tracks[0].series[SeriesId::kCpu][0].stack)) {
    result.push_back(profile.functions[profile.frames[frame].function].name);
  }
  return result;
}

rc::Gen<Names> stack_of(std::size_t depth) {
  return rc::gen::container<Names>(
      depth, rc::gen::map(rc::gen::inRange(0, 300), [](int n) { return std::to_string(n); }));
}

TEST_CASE("folding keeps both ends and every function, and invents no call") {
  CHECK(rc::check([] {
    const Names deep = *stack_of(kFoldAbove + 1);
    const Names folded = shorten(deep, Recursion::kFold);
    RC_ASSERT(folded.size() < kFoldAbove);
    RC_ASSERT(std::equal(deep.begin(), deep.begin() + kFoldKeepsAtEachEnd, folded.begin()));
    RC_ASSERT(std::equal(deep.rbegin(), deep.rbegin() + kFoldKeepsAtEachEnd, folded.rbegin()));
    RC_ASSERT(std::set(folded.begin(), folded.end()).size() ==
              std::set(deep.begin(), deep.end()).size() + 1);
    for (auto call = folded.begin(); call + 1 != folded.end(); ++call) {
      if (call[0] == kFoldMarker || call[1] == kFoldMarker) continue;
      RC_ASSERT(std::search(deep.begin(), deep.end(), call, call + 2) != deep.end());
    }
  }));
}

TEST_CASE("hidden frames of a folded stack count for their true caller") {
  CHECK(rc::check([] {
    Names deep = *stack_of(kFoldAbove);
    const std::string caller = deep.back();
    deep.insert(deep.end(), kFoldAbove, "List.fold_right");
    RC_ASSERT(shorten(deep, Recursion::kFold, {"List.fold_right"}).back() == caller);
  }));
}

TEST_CASE("folding starts above its threshold") {
  CHECK(shorten(Names(kFoldAbove, "f"), Recursion::kFold).size() == kFoldAbove);
  CHECK(shorten(Names(kFoldAbove + 1, "f"), Recursion::kFold).size() ==
        2 * kFoldKeepsAtEachEnd + 1);
  CHECK(shorten(Names(kFoldAbove + 1, "f"), Recursion::kKeep).size() == kFoldAbove + 1);
}

TEST_CASE("collapsing leaves each function once, and the leaf last") {
  CHECK(shorten({"main", "even", "odd", "even", "odd", "work"}, Recursion::kCollapse) ==
        Names{"main", "even", "odd", "work"});
  CHECK(shorten({"main", "even", "odd", "even"}, Recursion::kCollapse) ==
        Names{"main", "odd", "even"});
}

}  // namespace
}  // namespace ocs

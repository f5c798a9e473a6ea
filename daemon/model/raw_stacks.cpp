// A callback's awaiters take the place of the frames of Lwt's through which the callback was
// called. Those differ with what woke it, and would scatter one handler over many branches of the
// call tree.
#include "daemon/model/raw_stacks.h"

#include "symbolizer/model/depth_first.h"
#include "symbolizer/model/stack_builder.h"
#include "symbolizer/ocaml/libraries.h"

namespace ocs {
namespace {

std::vector<bool> sampled_in(const Batch& batch) {
  std::vector<bool> sampled(batch.stacks.size());
  for (const SampledProcess& process : batch.processes) {
    for (const auto& [tid, thread] : process.threads) {
      for (const std::vector<RawSample>& samples : thread.series) {
        for (const RawSample& sample : samples) sampled[index_of(sample.stack)] = true;
      }
    }
  }
  return sampled;
}

class StackExpander {
 public:
  struct Path {
    StackBuilder::Tip leaf{};        // The stack of a sample that ends here.
    StackBuilder::Tip caller{};      // The stack that the next frame extends.
    StackBuilder::Tip before_lwt{};  // With `is_in_lwt`, the stack before this run of Lwt's frames.
    bool is_in_lwt = false;
    bool is_in_chain = false;
  };

  StackExpander(Batch& batch, Profile& profile)
      : batch_(batch), builder_(profile), places_(batch.frames.size()) {}

  Path operator()(Path path, RawFrameId id) {
    const Place& place = place_of(id);
    if (place.kind == Kind::kAwaitedBy) {
      path = {.caller = path.is_in_lwt ? path.before_lwt : path.caller, .is_in_chain = true};
    } else if (path.is_in_chain && place.kind == Kind::kPlumbingAwaiter) {
      return path;
    } else if (path.is_in_chain && place.kind != Kind::kAwaiter) {
      return enter_callback(path, place);
    } else if (place.kind == Kind::kOwn) {
      path.is_in_lwt = false;
    } else if (place.kind == Kind::kLwt && !std::exchange(path.is_in_lwt, true)) {
      path.before_lwt = path.caller;
    }
    path.leaf = path.caller = builder_.push(path.caller, place.whole);
    return path;
  }

 private:
  enum class Kind : std::uint8_t { kOther, kOwn, kLwt, kAwaitedBy, kAwaiter, kPlumbingAwaiter };
  struct Place {
    PlaceId whole = kNone<PlaceId>;
    PlaceId inlined = kNone<PlaceId>;  // What flambda has inlined into a function of Lwt's.
    Kind kind = Kind::kOther;
  };

  // The callback's own frame is left out too, unless the sample is in it.
  Path enter_callback(const Path& chain, const Place& callback) {
    if (callback.inlined == kNone<PlaceId>)
      return {builder_.push(chain.caller, callback.whole), chain.caller};
    const StackBuilder::Tip tip = builder_.push(chain.caller, callback.inlined);
    return {tip, tip};
  }

  static Kind kind_of(const Location& location) {
    const std::string& name = location.frames.front().function;
    if (location.role == Role::kAwaiter)
      return ocaml::is_lwt_plumbing(name) ? Kind::kPlumbingAwaiter : Kind::kAwaiter;
    // The labels inside a chain say where it is cut or folded.
    if (location.role == Role::kLabel)
      return name == kAwaitedBy ? Kind::kAwaitedBy : Kind::kAwaiter;
    if (location.role != Role::kOCaml) return Kind::kOther;
    Kind kind = Kind::kOther;
    for (const SourceFrame& frame : location.frames) {
      const bool is_lwt =
          ocaml::is_in_lwt(frame.function) && !frame.function.starts_with("Lwt_main.");
      if (!is_lwt && !ocaml::is_library_call(frame.function)) return Kind::kOwn;
      if (is_lwt) kind = Kind::kLwt;
    }
    return kind;
  }

  const Place& place_of(RawFrameId id) {
    Place& place = places_[index_of(id)];
    if (place.whole != kNone<PlaceId>) return place;
    auto& [key, location] = batch_.frames[id];
    const Library& file = batch_.files.at(key.file).library;
    const Library* library = file.path.empty() ? nullptr : &file;
    place.kind = kind_of(location);
    if (place.kind == Kind::kOwn && ocaml::is_lwt_plumbing(location.frames.front().function)) {
      Location inlined = location;
      inlined.frames.erase(inlined.frames.begin());
      place.inlined = builder_.add_place(std::move(inlined), library);
    }
    place.whole = builder_.add_place(std::move(location), library);
    return place;
  }

  Batch& batch_;
  StackBuilder builder_;
  std::vector<Place> places_;
};

}  // namespace

BuiltStacks add_raw_stacks(Batch& batch, Profile& profile) {
  StackExpander expander(batch, profile);
  BuiltStacks stacks;
  for (const auto& [raw, path] :
       fold_paths(batch.stacks, sampled_in(batch), StackExpander::Path{}, std::ref(expander)))
    stacks.add(raw, path.leaf.stack);
  return stacks;
}

}  // namespace ocs

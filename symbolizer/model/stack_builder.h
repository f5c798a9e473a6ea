// Adds stacks to a profile, and interns their libraries, symbols, functions and frames.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "symbolizer/model/location.h"
#include "symbolizer/model/profile.h"

namespace ocs {

// A PlaceId identifies a symbolized Location together with its library, if it has one.
enum class PlaceId : std::uint32_t {};

class StackBuilder {
 public:
  // A stack under construction, with the context that its next callee inherits.
  struct Tip {
    StackId stack = kNone<StackId>;
    CallContext context{};
    PlaceId place = kNone<PlaceId>;  // The place of the stack's leaf.
  };

  explicit StackBuilder(Profile& profile) : profile_(profile) {}

  [[nodiscard]] PlaceId add_place(Location location, const Library* library = nullptr);
  [[nodiscard]] Tip push(Tip caller, PlaceId place);

 private:
  struct Place {
    Location location;
    LibraryId library;
    // A code address has a set of frames for each category, activity and tail caller that it is
    // seen with. A set has consecutive ids, one for each level of inlining, and `first_frames` has
    // each set's first.
    std::vector<FrameId> first_frames{};
  };

  FrameId first_frame(Place& place, CallContext context, TailCallerId tail_caller);
  TailCallerId find_tail_caller(PlaceId caller, const Location& callee);
  FunctionId add_function(const SourceFrame& frame, const Place& place);
  SymbolId add_symbol(const Location& location, LibraryId library);

  Profile& profile_;
  Table<PlaceId, Place> places_;
  std::map<std::pair<std::string, std::string>, LibraryId> libraries_;
  std::map<std::tuple<LibraryId, Address, std::string>, SymbolId> symbols_;
  // Functions are keyed by library, name, source file and whether they are the kernel's.
  std::map<std::tuple<LibraryId, std::string, std::string, bool>, FunctionId> functions_;
  std::map<std::pair<std::string, std::string>, TailCallerId> tail_callers_;
};

}  // namespace ocs

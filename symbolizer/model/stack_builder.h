// Adds stacks to a profile, with each library, symbol, function and frame once.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "symbolizer/model/location.h"
#include "symbolizer/model/profile.h"

namespace ocs {

// A location, in a file or in none.
enum class PlaceId : std::uint32_t {};

class StackBuilder {
 public:
  // A stack so far.
  struct Tip {
    StackId stack = kNone<StackId>;
    CallContext context{};
  };

  explicit StackBuilder(Profile& profile) : profile_(profile) {}

  [[nodiscard]] PlaceId add_place(Location location, const Library* library = nullptr);
  [[nodiscard]] Tip push(Tip caller, PlaceId place);

 private:
  struct Place {
    Location location;
    LibraryId library;
    // One address has frames of its own for each category and activity. They are consecutive.
    std::vector<FrameId> first_frames{};
  };

  FrameId first_frame(Place& place, CallContext context);
  FunctionId add_function(const SourceFrame& frame, const Place& place);
  SymbolId add_symbol(const Location& location, LibraryId library);

  Profile& profile_;
  Table<PlaceId, Place> places_;
  std::map<std::pair<std::string, std::string>, LibraryId> libraries_;
  std::map<std::tuple<LibraryId, Address, std::string>, SymbolId> symbols_;
  // By library, name, file and whether it is the kernel's.
  std::map<std::tuple<LibraryId, std::string, std::string, bool>, FunctionId> functions_;
};

}  // namespace ocs

#include "symbolizer/model/stack_builder.h"

#include "symbolizer/base/text.h"

namespace ocs {

PlaceId StackBuilder::add_place(Location location, const Library* library) {
  if (library == nullptr) return places_.add({std::move(location), kNone<LibraryId>});
  const auto [entry, added] = libraries_.try_emplace({library->path, library->build_id});
  if (added) entry->second = profile_.libraries.add({printable(library->path), library->build_id});
  return places_.add({std::move(location), entry->second});
}

FunctionId StackBuilder::add_function(const SourceFrame& frame, const Place& place) {
  const LibraryId library = place.library;
  const auto [entry, added] = functions_.try_emplace(
      {library, frame.function, frame.file, place.location.role == Role::kKernel});
  if (added)
    entry->second =
        profile_.functions.add({printable(frame.function), printable(frame.file), library});
  return entry->second;
}

SymbolId StackBuilder::add_symbol(const Location& location, LibraryId library) {
  // The Firefox Profiler's format holds addresses in 31 bits, so a higher one gets no symbol.
  if (library == kNone<LibraryId> || location.function.size() == 0 || location.address >> 31 != 0 ||
      location.function.start > location.address) {
    return kNone<SymbolId>;
  }
  const std::string& name = location.frames.front().function;
  const auto [entry, added] = symbols_.try_emplace({library, location.function.start, name});
  if (added) entry->second = profile_.symbols.add({library, location.function, printable(name)});
  return entry->second;
}

TailCallerId StackBuilder::find_tail_caller(PlaceId caller, const Location& callee) {
  if (caller == kNone<PlaceId> || callee.function.size() == 0) return kNone<TailCallerId>;
  const SourceFrame& called = places_[caller].location.callee;
  if (called.function.empty() || called.function == callee.frames.front().function)
    return kNone<TailCallerId>;
  const auto [entry, added] = tail_callers_.try_emplace({called.function, called.file});
  if (added) {
    entry->second = profile_.tail_callers.add(
        {printable(called.function), printable(called.file), called.line});
  }
  return entry->second;
}

FrameId StackBuilder::first_frame(Place& place, CallContext context, TailCallerId tail_caller) {
  const Category category = context.category();
  for (const FrameId id : place.first_frames) {
    const Frame& frame = profile_.frames[id];
    if (frame.category == category && frame.activity == context.activity &&
        frame.tail_caller == tail_caller)
      return id;
  }
  const auto first = static_cast<FrameId>(profile_.frames.size());
  const SymbolId symbol = add_symbol(place.location, place.library);
  std::uint8_t depth = 0;
  for (const SourceFrame& frame : place.location.frames) {
    profile_.frames.add({.function = add_function(frame, place),
                         .category = category,
                         .activity = context.activity,
                         .inline_depth = depth++,
                         .line = frame.line,
                         .column = frame.column,
                         .symbol = symbol,
                         .address = static_cast<std::uint32_t>(place.location.address)});
  }
  profile_.frames[first].tail_caller = tail_caller;
  std::prev(profile_.frames.end())->calls_closure = place.location.calls_closure;
  return place.first_frames.emplace_back(first);
}

StackBuilder::Tip StackBuilder::push(Tip caller, PlaceId place) {
  const Location& location = places_[place].location;
  Tip tip{caller.stack, caller.context.enter(location.role, location.named, location.observed),
          place};
  const FrameId first =
      first_frame(places_[place], location.role == Role::kLabel ? CallContext{} : tip.context,
                  find_tail_caller(caller.place, location));
  for (std::uint32_t i = 0; i < location.frames.size(); i++)
    tip.stack = profile_.stacks.intern(tip.stack, FrameId{index_of(first) + i});
  return tip;
}

}  // namespace ocs

#include "symbolizer/formats/firefox_stacks.h"

#include "symbolizer/formats/foreign_names.h"
#include "symbolizer/ocaml/runtime_functions.h"

namespace ocs {
namespace {

constexpr auto kNoRow = kNone<std::uint32_t>;

// The bits of frameTable.flags, from version 71 of the Firefox format on.
constexpr std::uint32_t kFrameIsInlined = 1;
constexpr std::uint32_t kFrameHasAddress = 2;
constexpr std::uint32_t kFrameHasCategory = 4;
constexpr std::uint32_t kFrameHasSymbol = 8;
constexpr std::uint32_t kFrameHasLine = 16;
constexpr std::uint32_t kFrameHasColumn = 32;
// The bits of funcTable.flags, from version 75 of the Firefox format on.
constexpr std::uint32_t kFunctionHasResource = 4;
constexpr std::uint32_t kFunctionHasSource = 8;

template <typename Id = std::uint32_t>
Id optional_index(const TableReader& table, const char* column, std::size_t row, std::size_t limit,
                  std::uint32_t flag) {
  return table.has_flag(row, flag) ? table.index<Id>(column, row, limit, true) : kNone<Id>;
}

std::uint32_t optional_position(const TableReader& table, const char* column, std::size_t row,
                                std::uint32_t flag) {
  return table.has_flag(row, flag) ? table.position(column, row) : 0;
}

PackedIndexes stack_column(const Json& table, const char* name) {
  if (!member(table, name).is_binary())
    throw Error(fmt::format("stackTable has no column {}", name));
  return PackedIndexes(table.at(name));
}

void check_stack_cell(bool is_in_range, const char* column, std::int64_t row) {
  if (!is_in_range)
    throw Error(fmt::format("stackTable.{} is out of range in row {}", column, row));
}

}  // namespace

FirefoxStacks::FirefoxStacks(const Json& document, Profile& profile)
    : shared_(member(document, "shared")), profile_(profile) {
  for (const Json& category : member(document.at("meta"), "categories")) {
    const auto* known = std::ranges::find(kCategoryNames, text_of(category.at("name")));
    CategoryRow& row = categories_.emplace_back(CategoryRow{Category::kOther, CategoryFrom::kName});
    // Other profilers have an "Idle" category too, so only a file that ocsampled wrote has
    // categories that are kinds of wait.
    if (known == kCategoryNames.end() ||
        (is_wait(static_cast<Category>(known - kCategoryNames.begin())) &&
         member(document.at("meta"), "importedFrom") != "ocsampled"))
      continue;
    row = {static_cast<Category>(known - kCategoryNames.begin()), CategoryFrom::kFile};
    if (row.category != Category::kMajorGc && row.category != Category::kRuntime) continue;
    for (const Json& name : member(category, "subcategories"))
      row.activities.push_back(activity_named(text_of(name)));
  }
  for (const LibraryId id : profile.libraries.ids())
    libraries_by_name_.emplace(base_name(profile.libraries[id].path), id);
}

std::string FirefoxStacks::string(const TableReader& table, const char* column,
                                  std::size_t row) const {
  return text_of(strings_->at(table.index(column, row, strings_->size())));
}

// From version 70 of the Firefox format on, a resource has only its library's name. ocsampled
// writes resources and libraries in the same order, so the library of the same row is tried first.
LibraryId FirefoxStacks::library_of(const TableReader& resources, std::uint32_t row) const {
  const auto& libraries = profile_.libraries;
  if (resources.has("lib")) return resources.index<LibraryId>("lib", row, libraries.size(), true);
  const std::string name = string(resources, "name", row);
  if (row < libraries.size() && base_name(libraries[LibraryId{row}].path) == name)
    return LibraryId{row};
  const auto found = libraries_by_name_.find(name);
  return found == libraries_by_name_.end() ? kNone<LibraryId> : found->second;
}

std::vector<FunctionId> FirefoxStacks::read_functions(const Json& parent) {
  const TableReader functions(parent, "funcTable");
  const TableReader frames(parent, "frameTable");
  const TableReader resources(parent, "resourceTable");
  const TableReader sources(shared_, "sources");
  std::vector<LibraryId> libraries(functions.size(), kNone<LibraryId>);
  for (std::size_t row = 0; row < frames.size(); row++) {
    const auto library =
        optional_index<LibraryId>(frames, "lib", row, profile_.libraries.size(), kFrameHasAddress);
    if (library != kNone<LibraryId>)
      libraries[frames.index("func", row, functions.size())] = library;
  }
  std::vector<FunctionId> ids;
  for (std::size_t row = 0; row < functions.size(); row++) {
    Function function{string(functions, "name", row), "", libraries[row]};
    const auto source =
        optional_index(functions, "source", row, sources.size(), kFunctionHasSource);
    if (source != kNoRow) function.file = string(sources, "filename", source);
    if (!functions.cell("fileName", row).is_null())
      function.file = string(functions, "fileName", row);
    const auto resource =
        optional_index(functions, "resource", row, resources.size(), kFunctionHasResource);
    if (function.library == kNone<LibraryId> && resource != kNoRow)
      function.library = library_of(resources, resource);
    // A function that is named by an address gets its library's name too, as the same address in
    // two libraries is not the same code.
    if (function.name.starts_with("0x") && function.library != kNone<LibraryId>) {
      has_addresses_ = true;
      function.name =
          fmt::format("{}+{}", base_name(profile_.libraries[function.library].path), function.name);
    }
    const auto [entry, added] =
        functions_.try_emplace({function.library, function.name, function.file});
    if (added) entry->second = profile_.functions.add(std::move(function));
    ids.push_back(entry->second);
  }
  return ids;
}

std::vector<SymbolId> FirefoxStacks::read_symbols(const Json& parent) {
  const TableReader symbols(parent, "nativeSymbols");
  std::vector<SymbolId> ids;
  for (std::size_t row = 0; row < symbols.size(); row++) {
    const Address start = symbols.position("address", row);
    ids.push_back(
        profile_.symbols.add({symbols.index<LibraryId>("libIndex", row, profile_.libraries.size()),
                              {start, start + symbols.position("functionSize", row)},
                              string(symbols, "name", row)}));
  }
  return ids;
}

std::vector<FirefoxStacks::FrameRow> FirefoxStacks::read_frames(const Json& parent) {
  const std::vector<FunctionId> functions = read_functions(parent);
  const std::vector<SymbolId> symbols = read_symbols(parent);
  const TableReader frames(parent, "frameTable");
  std::vector<FrameRow> rows;
  for (std::size_t row = 0; row < frames.size(); row++) {
    const auto index =
        optional_index(frames, "category", row, categories_.size(), kFrameHasCategory);
    const CategoryRow inherited{Category::kOther, CategoryFrom::kCaller};
    const auto& [category, from, activities] = index == kNoRow ? inherited : categories_[index];
    const std::uint32_t subcategory = frames.position("subcategory", row);
    const auto symbol =
        optional_index(frames, "nativeSymbol", row, symbols.size(), kFrameHasSymbol);
    const bool inlined = frames.has("flags") && frames.has_flag(row, kFrameIsInlined);
    const double depth = frames.number("inlineDepth", row, inlined ? 1 : 0, 0, UINT8_MAX);
    const FrameId id = profile_.frames.add(
        {.function = functions[frames.index("func", row, functions.size())],
         .category = category,
         .activity = subcategory < activities.size() ? activities[subcategory] : Activity::kOther,
         .inline_depth = static_cast<std::uint8_t>(depth),
         .line = optional_position(frames, "line", row, kFrameHasLine),
         .column = optional_position(frames, "column", row, kFrameHasColumn),
         .symbol = symbol == kNoRow ? kNone<SymbolId> : symbols[symbol],
         .address = optional_position(frames, "address", row, kFrameHasAddress),
         .tail_caller =
             frames.index<TailCallerId>("tailCaller", row, profile_.tail_callers.size(), true),
         .calls_closure = frames.position("callsClosure", row) != 0});
    rows.push_back({id, from, inlined});
  }
  return rows;
}

// Returns the Frame for a frameTable row under `caller`. A Frame has a fixed category and inline
// depth, but in a Firefox profile both can depend on the caller, so one row can need several.
FrameId FirefoxStacks::frame_under(StackId caller, const FrameRow& row, CallContext context) {
  if (row.category == CategoryFrom::kFile && !row.depth_from_caller) return row.id;
  const Frame plain = profile_.frames[row.id];
  Frame frame = plain;
  if (row.category == CategoryFrom::kName)
    std::tie(frame.category, frame.activity) = std::pair(context.category(), context.activity);
  if (caller != kNone<StackId>) {
    const Frame& outer = profile_.frames[profile_.stacks[caller].key];
    if (row.category == CategoryFrom::kCaller)
      std::tie(frame.category, frame.activity) = std::pair(outer.category, outer.activity);
    if (row.depth_from_caller)
      frame.inline_depth = static_cast<std::uint8_t>(std::min(outer.inline_depth + 1, UINT8_MAX));
  }
  const Variant variant{row.id, frame.category, frame.activity, frame.inline_depth};
  if (variant == Variant{row.id, plain.category, plain.activity, plain.inline_depth}) return row.id;
  const auto [entry, added] = variants_.try_emplace(variant);
  if (added) entry->second = profile_.frames.add(frame);
  return entry->second;
}

std::vector<StackId> FirefoxStacks::read(const Json& parent) {
  strings_ = &(parent.contains("stringArray") ? parent : shared_).at("stringArray");
  const std::vector<FrameRow> frames = read_frames(parent);
  const auto rows = static_cast<std::int64_t>(TableReader(parent, "stackTable").size());
  std::vector<StackId> ids;
  if (rows == 0) return ids;
  ids.reserve(static_cast<std::size_t>(rows));
  const Json& table = parent.at("stackTable");
  const bool has_offsets = !table.contains("prefix");
  const char* caller_column = has_offsets ? "prefixOffset" : "prefix";
  const PackedIndexes callers = stack_column(table, caller_column);
  const PackedIndexes frame_rows = stack_column(table, "frame");
  const bool needs_contexts =
      std::ranges::count(frames, CategoryFrom::kName, &FrameRow::category) != 0;
  std::vector<CallContext> contexts;
  for (std::int64_t row = 0; row < rows; row++) {
    const std::int64_t cell = callers[ids.size()];
    const bool is_root = cell == (has_offsets ? 0 : PackedIndexes::kNull);
    const auto above = static_cast<std::size_t>(has_offsets ? row - cell : cell);
    const auto frame_row = static_cast<std::size_t>(frame_rows[ids.size()]);
    check_stack_cell(is_root || above < ids.size(), caller_column, row);
    check_stack_cell(frame_row < frames.size(), "frame", row);
    const StackId caller = is_root ? kNone<StackId> : ids[above];
    const FrameRow& frame = frames[frame_row];
    CallContext context = is_root || !needs_contexts ? CallContext{} : contexts[above];
    if (frame.category == CategoryFrom::kName) {
      const std::string& name = profile_.functions[profile_.frames[frame.id].function].name;
      context = context.enter(guess_role(name), ocaml::activity_of(name), Activity::kOther);
    }
    if (needs_contexts) contexts.push_back(context);
    ids.push_back(profile_.stacks.intern(caller, frame_under(caller, frame, context)));
  }
  return ids;
}

}  // namespace ocs

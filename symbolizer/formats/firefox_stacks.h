// Reads the stack, frame and function tables of a Firefox Profiler file. A table's layout is
// inferred from the columns that it has, and not from the file's version.
#pragma once

#include <map>
#include <tuple>

#include "symbolizer/formats/firefox_table.h"
#include "symbolizer/model/profile.h"
#include "symbolizer/model/roles.h"

namespace ocs {

class FirefoxStacks {
 public:
  // `profile` must already have the libraries of the Firefox `document`.
  FirefoxStacks(const Json& document, Profile& profile);

  // Adds the tables in the JSON object `parent` to the profile, and returns the stack of each
  // stackTable row. `parent` is the file's `shared` object, or before version 60 a thread.
  [[nodiscard]] std::vector<StackId> read(const Json& parent);

  // Returns whether any function was named by an address, as in samply's unsymbolicated files.
  [[nodiscard]] bool has_addresses() const { return has_addresses_; }

 private:
  enum class CategoryFrom { kFile, kCaller, kName };
  struct CategoryRow {
    Category category;
    CategoryFrom from;
    // `activities` has the GC activity for each subcategory of a Firefox category.
    std::vector<Activity> activities{};
  };
  using Variant = std::tuple<FrameId, Category, Activity, std::uint8_t>;
  struct FrameRow {
    FrameId id;
    CategoryFrom category;
    bool depth_from_caller;
  };

  [[nodiscard]] std::string string(const TableReader& table, const char* column,
                                   std::size_t row) const;
  [[nodiscard]] LibraryId library_of(const TableReader& resources, std::uint32_t row) const;
  std::vector<FunctionId> read_functions(const Json& parent);
  std::vector<SymbolId> read_symbols(const Json& parent);
  std::vector<FrameRow> read_frames(const Json& parent);
  FrameId frame_under(StackId caller, const FrameRow& row, CallContext context);

  const Json& shared_;
  Profile& profile_;
  const Json* strings_ = nullptr;
  std::vector<CategoryRow> categories_;
  std::map<std::string, LibraryId> libraries_by_name_;
  std::map<std::tuple<LibraryId, std::string, std::string>, FunctionId> functions_;
  std::map<Variant, FrameId> variants_;
  bool has_addresses_ = false;
};

}  // namespace ocs

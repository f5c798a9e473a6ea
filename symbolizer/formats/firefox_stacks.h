// Reads the stack, frame and function tables of a Firefox Profiler file. Their columns, and not the
// file's version, say which layout they have.
#pragma once

#include <map>
#include <tuple>

#include "symbolizer/formats/firefox_table.h"
#include "symbolizer/model/profile.h"
#include "symbolizer/model/roles.h"

namespace ocs {

class FirefoxStacks {
 public:
  // The profile already has the document's libraries.
  FirefoxStacks(const Json& document, Profile& profile);

  // Adds the tables of `owner` to the profile, and returns the stack of each row. The owner is
  // `shared`, or before version 60 a thread.
  [[nodiscard]] std::vector<StackId> read(const Json& owner);

  // Whether a function had an address for its name, as in a file that samply has just recorded.
  [[nodiscard]] bool has_addresses() const { return has_addresses_; }

 private:
  enum class CategoryFrom { kFile, kCaller, kName };
  struct CategoryRow {
    Category category;
    CategoryFrom from;
    std::vector<Activity> activities{};  // By subcategory.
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
  std::vector<FunctionId> read_functions(const Json& owner);
  std::vector<SymbolId> read_symbols(const Json& owner);
  std::vector<FrameRow> read_frames(const Json& owner);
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

// Tells a program's own code from its libraries, for --mine.
#pragma once

#include <span>

#include "symbolizer/analysis/rows.h"

namespace ocs {

// The row of the stacks that have no frame of the program's own.
constexpr std::string_view kOutsideProgram = "[outside the program's code]";

// Decides which top-level modules are installed libraries. A unit records its source path relative
// to its own project, so a library's `src/io.ml` looks like the program's. But only the program's
// sources lie in the tree that holds its executable. Without that tree, the result is a guess.
[[nodiscard]] InstalledLibraries find_installed_libraries(const Profile& profile);

// Takes the modules whose sources are in one of `directories` for the program's own.
void adopt_modules(Profile& profile, std::span<const std::string> directories);

// Makes a module that is a library in one of two profiles a library in both, so that their rows
// match.
void share_libraries(Profile& old, Profile& current);

class OwnCode {
 public:
  // Without `profile.installed`, the libraries are looked for now.
  explicit OwnCode(const Profile& profile);

  [[nodiscard]] bool has(const Frame& frame) const {
    return frame.category == Category::kOCaml && is_own_[index_of(frame.function)];
  }
  [[nodiscard]] bool has(std::string_view function) const;
  [[nodiscard]] const InstalledLibraries& libraries() const { return libraries_; }
  // Returns the program's top-level modules, starting with the one that has most frames.
  [[nodiscard]] std::vector<std::string> modules(const Profile& profile) const;

 private:
  InstalledLibraries libraries_;
  std::vector<bool> is_own_;
};

// Takes the frames of other code out of their groups, and gives each stack's self weight to the
// innermost frame that is left.
void credit_own_code(const Profile& profile, const OwnCode& own, Grouping& grouping);

// Removes the frames of other code from the stacks.
void keep_own_code(Profile& profile, const OwnCode& own);

// The parts of a row's self weight that are not in the program's own code.
struct Charged {
  std::uint64_t gc = 0;
  std::uint64_t other = 0;  // `other` is in the kernel, C, the libraries or a wait.
};
[[nodiscard]] std::map<std::string, Charged> sum_charged(const Profile& profile, const OwnCode& own,
                                                         Measure measure,
                                                         const SampleNamer& row_of);

}  // namespace ocs

// Tells a program's own code from its libraries, for --mine.
#pragma once

#include "symbolizer/analysis/installed_libraries.h"
#include "symbolizer/analysis/rows.h"

namespace ocs {

// The row of the stacks that have no frame of the program's own.
constexpr std::string_view kOutsideProgram = "[outside the program's code]";

class OwnCode {
 public:
  // Without `profile.installed`, the libraries are looked for now.
  explicit OwnCode(const Profile& profile);

  [[nodiscard]] bool has(const Frame& frame) const {
    return frame.category == Category::kOCaml && is_own_[index_of(frame.function)];
  }
  [[nodiscard]] bool has(std::string_view function) const;
  [[nodiscard]] const InstalledLibraries& libraries() const { return libraries_; }
  // Returns the program's top-level modules, starting with the one that has most weight.
  [[nodiscard]] std::vector<std::string> modules(const Profile& profile) const;

 private:
  InstalledLibraries libraries_;
  std::vector<bool> is_own_;
};

// Takes the frames of other code out of their groups, and gives each stack's self weight to the
// innermost frame that is left.
void credit_own_code(const Profile& profile, const OwnCode& own, Grouping& grouping);

// Groups by the program's own functions for a summary, unless most of the weight has none of those.
[[nodiscard]] std::optional<Grouping> by_own_function(const Profile& profile, const OwnCode& own,
                                                      const StackWeights& weights);

// Removes the frames of other code from the stacks, but for those of the function `also`.
void keep_own_code(Profile& profile, const OwnCode& own, std::string_view also = "");

// The parts of a row's self weight that are not in the program's own code.
struct Charged {
  std::uint64_t gc = 0;
  std::uint64_t other = 0;  // `other` is in the kernel, C, the libraries or a wait.
};
[[nodiscard]] std::map<std::string, Charged> sum_charged(const Profile& profile, const OwnCode& own,
                                                         Measure measure,
                                                         const SampleNamer& row_of);

}  // namespace ocs

// What report, diff and convert share: which samples count, and how they are grouped.
#pragma once

#include <string>
#include <vector>

#include "symbolizer/analysis/rows.h"
#include "symbolizer/analysis/selection.h"

namespace ocs {

enum class By { kFunction, kModule, kLine, kCategory, kComponent, kProcess };
inline constexpr std::array kByNames = {"function", "module",    "line",
                                        "category", "component", "process"};

constexpr std::size_t kDefaultRows = 25;

struct View {
  Selection selection;
  Measure measure = Measure::kTime;
  By by = By::kFunction;
  std::string rules;  // A file, or empty for the built-in ones.
};

// The selected samples of a file, after a warning for whatever limits their meaning.
[[nodiscard]] Profile load(const std::string& path, const View& view);

// For any `by` but kProcess.
[[nodiscard]] Grouping group(const Profile& profile, const View& view);

// An amount in the measure's unit: milliseconds or bytes.
[[nodiscard]] std::string show_amount(double amount, Measure measure);

}  // namespace ocs

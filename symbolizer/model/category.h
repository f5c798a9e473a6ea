// The categories of code and of waiting by which a profile's frames are coloured.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace ocs {

enum class Category : std::uint8_t {
  kOther,
  kOCaml,
  kMinorGc,
  kMajorGc,
  kRuntime,
  kC,
  kKernel,
  // The remaining categories are kinds of off-CPU wait, for the leaf frame of a wait's stack.
  kSleep,
  kInputOutput,
  kChild,
  kMutex,
  kRuntimeLock,
  kOtherDomains,
  kNoFreeCpu,
  kStopped,
  kIdle,
};

inline constexpr std::array kCategoryNames = {"Other",
                                              "OCaml",
                                              "Minor GC",
                                              "Major GC",
                                              "Runtime",
                                              "C",
                                              "Kernel",
                                              "Sleep",
                                              "Input and output",
                                              "Child process",
                                              "Mutex or condition",
                                              "Runtime lock",
                                              "Other domains",
                                              "No free CPU",
                                              "Stopped",
                                              "Idle"};

[[nodiscard]] constexpr bool is_wait(Category category) { return category > Category::kKernel; }

// What the OCaml runtime is doing in a frame. The Firefox Profiler shows it as a subcategory.
enum class Activity : std::uint8_t {
  kOther,
  kMarking,
  kSweeping,
  kCompaction,
  kDomainSync,  // The runtime is stopping the other domains, or waiting for them.
};

inline constexpr std::array kActivityNames = {"Other", "Marking", "Sweeping", "Compaction",
                                              "Domain sync"};

[[nodiscard]] constexpr const char* name_of(Activity activity) {
  return kActivityNames.at(static_cast<std::size_t>(activity));
}

// Returns the Activity that has this name in kActivityNames, or kOther if none has.
[[nodiscard]] constexpr Activity activity_named(std::string_view name) {
  const auto* found = std::ranges::find(kActivityNames, name);
  return static_cast<Activity>(found == kActivityNames.end() ? 0 : found - kActivityNames.begin());
}

[[nodiscard]] constexpr const char* name_of(Category category) {
  return kCategoryNames.at(static_cast<std::size_t>(category));
}

}  // namespace ocs

// What to record, and how.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bpf/abi/tables.h"
#include "symbolizer/base/time.h"
#include "symbolizer/model/recursion.h"
#include "symbolizer/model/series.h"

namespace ocs {

enum class TrackMode { kAuto, kProgram, kProcess };

struct Settings {
  std::uint32_t frequency = 999;
  double max_overhead_percent = 2;
  BySeries<bool> series = {{true}};  // These series are recorded. The first always is.
  bool marks_output = false;
  bool one_moment = false;  // Each thread is sampled once, whether it runs or waits.
  Recursion recursion = Recursion::kFold;
  TrackMode tracks = TrackMode::kAuto;
  std::vector<std::string> debug_directories{};

  // With `all`, every OCaml process is sampled, and not just the descendants of given ones.
  bool all = false;
  std::vector<std::string> only_programs{};
  std::vector<std::string> excluded_programs{};
  std::optional<std::uint32_t> only_user{};
  // The service sets this for a client, who then learns nothing of other users' processes.
  std::optional<std::uint32_t> only_owner{};
  // The history's session wakes rarely, and its timers run only while there is work.
  bool in_background = false;

  Time parser_timeout = 30 * kSecond;
  std::uint32_t ring_kib = 0;  // With 0, the size goes by the number of CPUs.
  std::uint32_t table_kib = OCS_POOL_WORDS / 256;

  [[nodiscard]] Time interval() const { return kSecond / frequency; }
  // Whether the results go to users who have fewer rights than we do.
  [[nodiscard]] bool serves_others() const { return in_background || only_owner; }
};

}  // namespace ocs

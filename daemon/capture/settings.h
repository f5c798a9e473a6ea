#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bpf/abi/tables.h"
#include "daemon/system/clock.h"
#include "symbolizer/profile/recursion.h"

namespace ocs {

enum class TrackMode { kAuto, kProgram, kProcess };

struct Settings {
  std::uint32_t frequency = 999;
  double max_overhead_percent = 2;
  bool allocations = false;
  Recursion recursion = Recursion::kFold;
  TrackMode tracks = TrackMode::kAuto;
  std::vector<std::string> debug_directories{};

  // Every OCaml process, rather than the descendants of given ones.
  bool all = false;
  std::vector<std::string> only_programs{};
  std::vector<std::string> excluded_programs{};
  std::optional<std::uint32_t> only_user{};
  // For a client of the service: nothing of a process that this user may not see.
  std::optional<std::uint32_t> only_owner{};
  // For the service's history: it wakes rarely, and its timers run only while there is work.
  bool in_background = false;

  Time parser_patience = 30 * kSecond;
  std::uint32_t ring_kib = 0;  // 0 to go by the number of CPUs.
  std::uint32_t table_kib = OCS_POOL_WORDS / 256;

  [[nodiscard]] Time interval() const { return kSecond / frequency; }
};

}  // namespace ocs

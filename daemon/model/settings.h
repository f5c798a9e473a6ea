// The settings of a recording, the processes that it targets, and the users who will see it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bpf/abi/tables.h"
#include "daemon/model/code_mapping.h"
#include "symbolizer/base/time.h"
#include "symbolizer/model/recursion.h"
#include "symbolizer/model/series.h"

namespace ocs {

struct Settings {
  std::uint32_t frequency = 999;
  double max_overhead_percent = 2;
  BySeries<bool> series = {{true}};  // Which series are recorded. CPU time always is.
  bool marks_output = false;
  bool pause = false;  // A census may hold a process that was attached to for as long as it takes.
  Recursion recursion = Recursion::kFold;
  std::vector<std::string> debug_directories{};

  // With `all`, every OCaml process is sampled, and not just a Target and its descendants.
  bool all = false;
  std::vector<std::string> only_programs{};
  std::vector<std::string> excluded_programs{};
  std::optional<std::uint32_t> only_user{};

  Time parser_timeout = 30 * kSecond;
  std::uint32_t ring_kib = 0;  // A ring buffer size of 0 means one that suits the number of CPUs.
  std::uint32_t table_kib = OCS_POOL_WORDS / 256;

  [[nodiscard]] Time interval() const { return kSecond / frequency; }
};

// The processes to record, unless Settings::all is set: either running ones or a command.
struct Target {
  std::vector<Pid> pids{};
  Pid child = 0;          // A forked process that has yet to exec the command.
  std::string program{};  // The path of the command's executable, if we can read it in advance.
};

// The users who will see a recording's results, who may have fewer rights than the service.
struct Audience {
  bool serves_others = false;
  // With `only_owner`, the audience is one user, who must learn nothing of others' processes.
  std::optional<std::uint32_t> only_owner{};

  [[nodiscard]] bool is_all_users() const { return serves_others && !only_owner; }
};

}  // namespace ocs

#include "cli/terminal/stall_list.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "cli/terminal/text_table.h"
#include "symbolizer/analysis/stalls.h"
#include "symbolizer/base/quantities.h"
#include "symbolizer/base/time.h"

namespace ocs {
namespace {

void print_turns(const std::vector<Stall>& stalls, std::size_t limit) {
  const bool has_several_loops = std::ranges::any_of(
      stalls, [&](const Stall& stall) { return stall.track != stalls[0].track; });
  TextTable table({"length", "from", "handler < its callers"});
  for (const Stall& stall : first_rows(stalls, limit)) {
    std::string names = stall.label();
    for (const std::string& caller : stall.callers) names += " < " + caller;
    if (has_several_loops)
      names += fmt::format(", in {} ({})", stall.track->name, stall.track->tid);
    table.add({show_milliseconds(milliseconds(stall.duration)),
               fmt::format("{:.3f} s", milliseconds(stall.start) / 1000), names});
  }
  print_line("");
  table.print();
  if (limit != 0 && limit < stalls.size())
    print_line(fmt::format("{} more turns; --limit 0 shows all", stalls.size() - limit),
               Colour::kDim);
}

void print_handlers(const std::vector<Stall>& stalls, std::size_t limit) {
  struct Handler {
    std::string name;
    Time longest;
    Time total = 0;
    std::size_t turns = 0;
  };
  std::vector<Handler> handlers;
  std::map<std::string, std::size_t> indexes;
  for (const Stall& stall : stalls) {
    const auto [entry, added] = indexes.try_emplace(stall.label(), handlers.size());
    if (added) handlers.push_back({stall.label(), stall.duration});
    handlers[entry->second].total += stall.duration;
    handlers[entry->second].turns++;
  }
  TextTable table({"turns", "longest", "total", "handler"});
  for (const Handler& handler : first_rows(handlers, limit)) {
    table.add({std::to_string(handler.turns), show_milliseconds(milliseconds(handler.longest)),
               show_milliseconds(milliseconds(handler.total)), handler.name});
  }
  print_line("");
  table.print();
}

}  // namespace

void print_stalls(const Profile& profile, std::size_t limit) {
  const std::vector<Stall> stalls = find_stalls(profile);
  print_line(fmt::format("{}: {} turn{} of the event loop took {} ms or more", profile.title,
                         stalls.size(), stalls.size() == 1 ? "" : "s",
                         kShortestStall / kMillisecond));
  if (stalls.empty()) return;
  print_turns(stalls, limit);
  print_handlers(stalls, limit);
  if (!profile.has_samples(SeriesId::kWait) &&
      std::ranges::count(stalls, kNotSampled, &Stall::function) != 0)
    print_line(fmt::format("\n{} is mostly time off the CPU; record with --wall to see where",
                           kNotSampled));
}

nlohmann::json json_of_stalls(const Profile& profile, std::size_t limit) {
  const std::vector<Stall> stalls = find_stalls(profile);
  nlohmann::json list = nlohmann::json::array();
  for (const Stall& stall : first_rows(stalls, limit)) {
    list.push_back({{"start_ms", milliseconds(stall.start)},
                    {"duration_ms", milliseconds(stall.duration)},
                    {"function", stall.function},
                    {"callers", stall.callers}});
    if (!stall.wait.empty()) list.back()["wait"] = stall.wait;
  }
  return list;
}

}  // namespace ocs

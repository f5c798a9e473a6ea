#include "daemon/commands/view.h"

#include <fmt/core.h>

#include "daemon/terminal/log.h"
#include "daemon/terminal/quantities.h"
#include "symbolizer/analysis/components.h"
#include "symbolizer/formats/profile_file.h"

namespace ocs {

Profile load(const std::string& path, const View& view) {
  Profile profile = read_profile(path);
  for (const Figure& figure : profile.figures) {
    const bool applies = figure.label == kCaveat ||
                         (figure.label == kAllocationCaveat && view.measure != Measure::kTime);
    const auto* text = std::get_if<std::string>(&figure.value);
    if (applies && text != nullptr) log::warning(Error(fmt::format("{}: {}", path, *text)));
  }
  if (view.measure != Measure::kTime && !profile.has_allocations()) {
    const bool tried = std::ranges::count(profile.figures, kAllocationCaveat, &Figure::label) != 0;
    throw Error(path + " has no allocation samples",
                tried ? "the warning says why"
                      : "record with --alloc to a .json.gz file, while the program allocates");
  }
  if (view.selection.from > profile.duration_ns && profile.has_times())
    log::warning(Error(fmt::format("{} ends at {:.2f} s, before --from", path,
                                   static_cast<double>(profile.duration_ns) / kSecond)));
  for (const std::string& pattern : select(profile, view.selection))
    log::warning(Error(fmt::format("no function in {} matches '{}'", path, pattern)));
  return profile;
}

Grouping group(const Profile& profile, const View& view) {
  switch (view.by) {
    case By::kModule:
      return by_module(profile);
    case By::kLine:
      return by_line(profile);
    case By::kCategory:
      return by_category(profile);
    case By::kComponent:
      return by_component(profile, view.rules.empty()
                                       ? std::nullopt
                                       : std::optional(read_component_rules(view.rules)));
    default:
      return by_function(profile);
  }
}

std::string show_amount(double amount, Measure measure) {
  return measure == Measure::kTime ? show_milliseconds(amount) : show_bytes(amount);
}

}  // namespace ocs

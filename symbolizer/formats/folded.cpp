#include "symbolizer/formats/folded.h"

#include <fmt/core.h>

#include <charconv>

#include "symbolizer/analysis/call_tree.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/depth_first.h"
#include "symbolizer/profile/stack_builder.h"

namespace ocs {
namespace {

constexpr std::string_view kSemicolon = "\\x3b";
constexpr std::string_view kSpace = " \t\r";
constexpr std::uint64_t kMaxTotalWeight = std::uint64_t{1} << 53;

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

// Takes the text before the first of `separators`, and that separator.
std::string_view take_until(std::string_view& text, std::string_view separators) {
  const std::string_view taken = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

Role guess_role(std::string_view name) {
  if (name.starts_with('[')) return Role::kLabel;
  return module_of(name).empty() ? role_of(name, true) : Role::kOCaml;
}

}  // namespace

void write_folded(const Profile& profile, Measure measure, const Sink& sink) {
  CallTree tree;
  const auto weights = tree.add(profile, measure);
  std::string path;
  std::vector<std::size_t> lengths;
  const auto enter = [&](CallId call) {
    lengths.push_back(path.size());
    if (lengths.size() > 1) path += ';';
    path += replace_all(tree.names()[tree.calls().nodes()[call].key], ";", kSemicolon);
    if (weights[call] != 0) sink(fmt::format("{} {}\n", path, weights[call]));
  };
  depth_first(tree.calls(), tree.in_name_order(), enter, [&](CallId) {
    path.resize(lengths.back());
    lengths.pop_back();
  });
}

Profile read_folded(std::string_view text, const std::string& title) {
  Profile profile;
  profile.title = printable(title);
  profile.interval_ns = 1'000'000'000 / 999;
  Track track{profile.title, profile.title, "folded", "folded", true};
  StackBuilder builder(profile);
  std::unordered_map<std::string_view, PlaceId> places;
  const std::string_view line_end = text.find('\n') == std::string_view::npos ? "\r" : "\n";
  std::uint64_t total = 0;
  for (std::size_t number = 1; !text.empty(); number++) {
    const std::string_view line = trim(take_until(text, line_end));
    if (line.empty() || line.starts_with('#')) continue;
    const std::string_view count = line.substr(line.find_last_of(kSpace) + 1);
    std::string_view frames = line.substr(0, line.size() - count.size());
    std::uint64_t weight = 0;
    const auto [end, error] = std::from_chars(count.begin(), count.end(), weight);
    if (frames.empty() || end != count.end()) {
      throw Error(
          fmt::format("it is neither a Firefox profile nor folded stacks: line {} does not "
                      "end in a space and a whole number",
                      number));
    }
    if (error != std::errc() || weight > kMaxTotalWeight - total)
      throw Error(fmt::format("line {}: its counts are too large", number));
    total += weight;

    StackBuilder::Tip tip;
    while (!frames.empty()) {
      const std::string_view name = trim(take_until(frames, ";"));
      const auto [place, added] = places.try_emplace(name);
      if (added)
        place->second =
            builder.add_place(label(replace_all(name, kSemicolon, ";"), guess_role(name)));
      tip = builder.push(tip, place->second);
    }
    if (weight != 0) track.samples.push_back({0, weight, tip.stack});
  }
  if (places.empty()) throw Error("it is empty");
  profile.tracks.push_back(std::move(track));
  return profile;
}

}  // namespace ocs

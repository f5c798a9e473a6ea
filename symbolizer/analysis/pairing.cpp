#include "symbolizer/analysis/pairing.h"

#include <charconv>
#include <cmath>
#include <set>
#include <sstream>

#include "symbolizer/base/text.h"

namespace ocs {
namespace {

struct Name {
  std::string stem;  // Without its position.
  std::optional<std::int64_t> position{};
  bool is_line = false;
};

Name split_position(const std::string& name) {
  for (const std::string_view mark : {"(fun:", "(fun@0x", "+0x"}) {
    const std::size_t at = name.rfind(mark);
    if (at == std::string::npos) continue;
    const bool is_line = mark.ends_with(':');
    std::int64_t position = 0;
    std::from_chars(name.data() + at + mark.size(), name.data() + name.size(), position,
                    is_line ? 10 : 16);
    return {name.substr(0, at) + (mark[0] == '(' ? "(fun)" : "+"), position, is_line};
  }
  return {name};
}

// What a name keeps whatever the compiler: Main.go for Main.Sub.go, and List.map for
// Stdlib.List.map.
std::string outline_of(std::string_view stem) {
  if (stem.starts_with("Stdlib.") && stem.find('.', 7) != std::string_view::npos)
    stem.remove_prefix(7);
  const std::size_t last = stem.rfind(stem.ends_with(')') ? ".(" : ".");
  if (last == std::string_view::npos || stem[0] < 'A' || stem[0] > 'Z') return std::string(stem);
  return std::string(stem.substr(0, stem.find('.'))) += stem.substr(last);
}

struct Candidate {
  Name name;
  std::string file;
  std::string build_id;
  std::set<std::string> neighbours{};  // The outlines of its callers and callees.
};

// Main.A.f is not Main.B.f, though either may be Main.f.
bool may_be_one(const Candidate& a, const Candidate& b) {
  if (a.name.stem == b.name.stem) return true;
  if (!a.file.empty() && !b.file.empty() && base_name(a.file) != base_name(b.file)) return false;
  const bool a_is_longer = a.name.stem.size() > b.name.stem.size();
  std::istringstream longer((a_is_longer ? a : b).name.stem);
  std::istringstream shorter((a_is_longer ? b : a).name.stem);
  for (std::string wanted, part; std::getline(shorter, wanted, '.');) {
    while (std::getline(longer, part, '.') && part != wanted) continue;
    if (!longer) return false;
  }
  return true;
}

// One profile's functions by name, and the lines of its calls.
struct Side {
  explicit Side(const Profile& profile) {
    Table<FunctionId, Candidate*> by_id;
    for (const Function& function : profile.functions) {
      Candidate candidate{
          split_position(function.name), function.file,
          function.library == kNone<LibraryId> ? "" : profile.libraries[function.library].build_id};
      if (!candidate.build_id.empty()) builds.insert(candidate.build_id);
      by_id.add(&functions.try_emplace(function.name, std::move(candidate)).first->second);
    }
    std::set<std::pair<FrameId, FunctionId>> seen;
    for (const auto& [frame, parent] : profile.stacks.nodes()) {
      if (parent == kNone<StackId>) continue;
      const FrameId site = profile.stacks.nodes()[parent].key;
      if (!seen.emplace(site, profile.frames[frame].function).second) continue;
      Candidate& caller = *by_id[profile.frames[site].function];
      Candidate& callee = *by_id[profile.frames[frame].function];
      caller.neighbours.insert("calls " + outline_of(callee.name.stem));
      callee.neighbours.insert("under " + outline_of(caller.name.stem));
      if (profile.frames[site].line != 0 && !caller.name.position)
        calls[{caller.file, caller.name.stem, callee.name.stem}].insert(profile.frames[site].line);
    }
  }

  std::set<std::string> builds;
  std::map<std::string, Candidate> functions;
  std::map<std::tuple<std::string, std::string, std::string>, std::set<std::int64_t>> calls;
};

class Pairer {
 public:
  Pairer(const Profile& old, const Profile& current) : old_(old), new_(current) {
    for (const auto& [call, lines] : old_.calls) {
      const auto same = new_.calls.find(call);
      if (lines.size() == 1 && same != new_.calls.end() && same->second.size() == 1)
        shifts_[std::get<0>(call)][*lines.begin()] = *same->second.begin() - *lines.begin();
    }
  }

  // From old names to new ones.
  std::map<std::string, std::string> pair() && {
    // In the very same build, a name is all there is to it.
    for (const auto& [name, function] : old_.functions) {
      if (new_.builds.contains(function.build_id)) taken_.insert(pairs_[name] = name);
    }
    for (const auto& [name, function] : new_.functions) {
      if (old_.builds.contains(function.build_id)) taken_.insert(pairs_[name] = name);
    }
    pair_within([](const Name& name) { return name.stem; });
    pair_within([](const Name& name) { return outline_of(name.stem); });
    for (const auto& [name, function] : old_.functions) {
      if (!pairs_.contains(name) && new_.functions.contains(name)) pairs_[name] = name + " (old)";
    }
    return std::move(pairs_);
  }

 private:
  using Entry = std::pair<const std::string, Candidate>;
  using List = std::vector<const Entry*>;

  // Whether it has moved as far as the known line before or after it.
  [[nodiscard]] bool moved_as_expected(const Candidate& old, const Candidate& current) const {
    const std::int64_t shift = *current.name.position - *old.name.position;
    const auto file = shifts_.find(old.file);
    if (!old.name.is_line || file == shifts_.end()) return shift == 0;
    const auto after = file->second.lower_bound(*old.name.position);
    return (after != file->second.end() && after->second == shift) ||
           (after != file->second.begin() && std::prev(after)->second == shift);
  }

  // 0 if nothing speaks for the pair.
  [[nodiscard]] double likeness(const Candidate& old, const Candidate& current) const {
    if (!old.name.position || !current.name.position || !may_be_one(old, current)) return 0;
    const auto shared =
        static_cast<double>(std::ranges::count_if(old.neighbours, [&](const std::string& name) {
          return current.neighbours.contains(name);
        }));
    const auto fewest = std::min(old.neighbours.size(), current.neighbours.size());
    const auto both = static_cast<double>(old.neighbours.size() + current.neighbours.size());
    const bool alike = shared > 0 && 2 * shared >= static_cast<double>(fewest);
    return (alike ? shared / (both - shared) : 0) + (moved_as_expected(old, current) ? 0.75 : 0);
  }

  void add_pair(const Entry& old, const Entry& current) {
    pairs_[old.first] = current.first;
    taken_.insert(current.first);
  }

  // The most alike pairing that keeps both lists in order.
  void align(const List& old, const List& current) {
    std::vector best(old.size() + 1, std::vector<double>(current.size() + 1));
    for (std::size_t i = old.size(); i-- > 0;) {
      for (std::size_t j = current.size(); j-- > 0;) {
        best[i][j] = std::max({best[i + 1][j], best[i][j + 1],
                               best[i + 1][j + 1] + likeness(old[i]->second, current[j]->second)});
      }
    }
    for (std::size_t i = 0, j = 0; i < old.size() && j < current.size();) {
      if (best[i][j] == best[i + 1][j]) {
        i++;
      } else if (best[i][j] == best[i][j + 1]) {
        j++;
      } else {
        add_pair(*old[i++], *current[j++]);
      }
    }
  }

  template <typename KeyOf>
  void pair_within(KeyOf key_of) {
    std::map<std::string, std::pair<List, List>> groups;
    for (const Entry& entry : old_.functions) {
      if (!pairs_.contains(entry.first)) groups[key_of(entry.second.name)].first.push_back(&entry);
    }
    for (const Entry& entry : new_.functions) {
      if (!taken_.contains(entry.first)) groups[key_of(entry.second.name)].second.push_back(&entry);
    }
    for (auto& [key, lists] : groups) pair_group(lists.first, lists.second);
  }

  void pair_group(List& old, List& current) {
    if (old.empty() || current.empty()) return;
    if (!old[0]->second.name.position) {
      if (old.size() == 1 && current.size() == 1 && may_be_one(old[0]->second, current[0]->second))
        add_pair(*old[0], *current[0]);
      return;
    }
    constexpr std::size_t kMaxComparisons = 4'000'000;
    if (old.size() * current.size() > kMaxComparisons) {
      for (const Entry* entry : old) {
        if (const auto same = new_.functions.find(entry->first); same != new_.functions.end())
          add_pair(*entry, *same);
      }
      return;
    }
    for (List* list : {&old, &current})
      std::ranges::sort(*list, {}, [](const Entry* entry) { return entry->second.name.position; });
    align(old, current);
  }

  const Side old_;
  const Side new_;
  std::map<std::string, std::map<std::int64_t, std::int64_t>> shifts_;  // By file and old line.
  std::map<std::string, std::string> pairs_;
  std::set<std::string> taken_;
};

}  // namespace

std::map<std::string, std::string> pair_functions(Profile& old, const Profile& current) {
  const std::map<std::string, std::string> pairs = Pairer(old, current).pair();
  std::map<std::string, std::string> former_names;
  for (Function& function : old.functions) {
    const auto pair = pairs.find(function.name);
    if (pair != pairs.end() && pair->second != function.name)
      former_names[pair->second] = std::exchange(function.name, pair->second);
  }
  return former_names;
}

}  // namespace ocs

#include "symbolizer/analysis/pairing.h"

#include "symbolizer/analysis/candidates.h"
#include "symbolizer/model/namesakes.h"

namespace ocs {
namespace {

using List = std::vector<const Candidate*>;
using Names = std::map<std::string, std::string>;
using Matrix = std::vector<std::vector<double>>;

// Two functions are paired only if that scores this much more than any other pairing of either.
constexpr double kMargin = 0.2;
constexpr std::size_t kMaxComparisons = 1'000'000;

// Returns the Jaccard similarity of two functions' callers and callees, or 0 if they share under
// half of the smaller set.
double similarity(const Candidate& a, const Candidate& b) {
  const auto shared = static_cast<std::size_t>(std::ranges::count_if(
      a.neighbours, [&](const std::string& name) { return b.neighbours.contains(name); }));
  if (shared == 0 || 2 * shared < std::min(a.neighbours.size(), b.neighbours.size())) return 0;
  return static_cast<double>(shared) /
         static_cast<double>(a.neighbours.size() + b.neighbours.size() - shared);
}

// Fills a sequence alignment table. Cell [i][j] is the best total score of an order-preserving
// pairing of the first i rows with the first j columns.
template <typename Score>
Matrix best_scores(std::size_t rows, std::size_t columns, Score score) {
  Matrix best(rows + 1, std::vector<double>(columns + 1));
  for (std::size_t i = 0; i < rows; i++) {
    for (std::size_t j = 0; j < columns; j++)
      best[i + 1][j + 1] = std::max({best[i][j + 1], best[i + 1][j], best[i][j] + score(i, j)});
  }
  return best;
}

// Returns the (row, column) pairs that are in an order-preserving pairing within kMargin of the
// best. Pairs that compete for one row or column are all left out.
std::vector<std::pair<std::size_t, std::size_t>> align(const Matrix& scores) {
  const std::size_t rows = scores.size();
  const std::size_t columns = scores[0].size();
  const Matrix before = best_scores(rows, columns, [&](auto i, auto j) { return scores[i][j]; });
  const Matrix after = best_scores(
      rows, columns, [&](auto i, auto j) { return scores[rows - 1 - i][columns - 1 - j]; });
  std::vector<std::pair<std::size_t, std::size_t>> good;
  std::vector<int> in_row(rows);
  std::vector<int> in_column(columns);
  for (std::size_t i = 0; i < rows; i++) {
    for (std::size_t j = 0; j < columns; j++) {
      const double with_pair = before[i][j] + scores[i][j] + after[rows - 1 - i][columns - 1 - j];
      if (scores[i][j] == 0 || with_pair + kMargin <= before[rows][columns]) continue;
      good.emplace_back(i, j);
      in_row[i]++;
      in_column[j]++;
    }
  }
  std::erase_if(good, [&](auto pair) { return in_row[pair.first] * in_column[pair.second] > 1; });
  return good;
}

// Returns the common name for functions that cannot be told apart: Main.go.(fun:?) for the stem
// Main.go.(fun), coqc+? for coqc+, and Main.loop@? for Main.loop.
std::string name_of_pool(const std::string& stem) {
  if (stem.ends_with("(fun)")) return stem.substr(0, stem.size() - 1) + ":?)";
  return stem + (stem.ends_with('+') ? "?" : "@?");
}

class Pairer {
 public:
  Pairer(Candidates old, Candidates current) : old_(std::move(old)), new_(std::move(current)) {
    for (const auto& [call, line] : old_.call_lines) {
      if (const auto same = new_.call_lines.find(call); same != new_.call_lines.end())
        shifts_[std::get<0>(call)][line] = same->second - line;
    }
    pair_same_names(old_, new_);
    pair_same_names(new_, old_);
    for_each_group(std::identity(), &Pairer::pair_unmoved);
    for_each_group(std::identity(), &Pairer::pair_moved);
    for_each_group(short_name_of, &Pairer::pair_moved);
    for_each_group(short_name_of, &Pairer::pool_doubtful);
    for (const auto& [name, function] : old_.functions) {
      if (!old_names.contains(name) && new_.functions.contains(name))
        old_names[name] = name + " (old)";
    }
  }

  // The final name of each function that has been paired or pooled, by its name in each profile.
  Names old_names;
  Names new_names;
  std::set<std::string> pools;

 private:
  void add_pair(const std::string& old, const std::string& current) {
    old_names[old] = new_names[current] = current;
  }

  // Pairs functions by name alone where that is safe: if both profiles have the same build id, or
  // if the name has no line or address in it.
  void pair_same_names(const Candidates& side, const Candidates& other) {
    for (const auto& [name, function] : side.functions) {
      const bool is_stable =
          !function.position || name.find('/', function.stem.size()) != std::string::npos;
      if (other.builds.contains(function.build_id) || (is_stable && other.functions.contains(name)))
        add_pair(name, name);
    }
  }

  template <typename KeyOf>
  void for_each_group(KeyOf key_of, void (Pairer::*pair)(const List&, const List&)) {
    std::map<std::string, std::array<List, 2>> groups;
    for (const auto& [name, function] : old_.functions) {
      if (!old_names.contains(name)) groups[key_of(function.stem)][0].push_back(&function);
    }
    for (const auto& [name, function] : new_.functions) {
      if (!new_names.contains(name)) groups[key_of(function.stem)][1].push_back(&function);
    }
    for (auto& [key, lists] : groups) {
      for (List& list : lists) std::ranges::stable_sort(list, {}, &Candidate::position);
      if (!lists[0].empty() && !lists[1].empty()) (this->*pair)(lists[0], lists[1]);
    }
  }

  // Returns how far the nearest known call sites before and after a function have moved, in lines.
  [[nodiscard]] std::vector<std::int64_t> shifts_around(const Candidate& old) const {
    const auto file = shifts_.find(old.file);
    if (!old.is_line || file == shifts_.end()) return {};
    std::vector<std::int64_t> shifts;
    const auto after = file->second.lower_bound(old.position.value_or(0));
    if (after != file->second.end()) shifts.push_back(after->second);
    if (after != file->second.begin()) shifts.push_back(std::prev(after)->second);
    return shifts;
  }

  // Pairs functions by their unchanged names unless there is a sign of an edit: a line that has
  // moved, or a frequent function that the other profile lacks or has with unrelated calls.
  void pair_unmoved(const List& old, const List& current) {
    const auto is_in = [](const Candidates& other) {
      return [&other](const Candidate* function) {
        const auto same = other.functions.find(function->name);
        if (same == other.functions.end()) return !function->is_frequent;
        return !function->is_frequent || !same->second.is_frequent ||
               function->neighbours == same->second.neighbours ||
               similarity(*function, same->second) > 0;
      };
    };
    const auto may_be_in_place = [&](const Candidate* function) {
      const std::vector<std::int64_t> shifts = shifts_around(*function);
      return shifts.empty() || std::ranges::count(shifts, 0) != 0;
    };
    if (!std::ranges::all_of(old, is_in(new_)) || !std::ranges::all_of(current, is_in(old_)) ||
        !std::ranges::all_of(old, may_be_in_place)) {
      return;
    }
    for (const List* list : {&old, &current}) {
      for (const Candidate* function : *list) add_pair(function->name, function->name);
    }
  }

  // Scores how likely two functions are to be the same, with 0 for no sign of it. A common caller
  // is no sign for rarely sampled functions, as most of their siblings have no sample at all.
  [[nodiscard]] double score(const Candidate& old, const Candidate& current) const {
    if (!may_be_one(old, current)) return 0;
    const bool frequent = old.is_frequent && current.is_frequent;
    const double alike = similarity(old, current);
    const std::vector<std::int64_t> shifts = shifts_around(old);
    const auto agreeing =
        !current.is_line
            ? 0
            : std::ranges::count(shifts, current.position.value_or(0) - old.position.value_or(0));
    if (frequent) return alike == 0 ? 0 : 1 + alike + (agreeing != 0 ? 0.5 : 0);
    return agreeing != 0 && agreeing == std::ssize(shifts) ? kMargin : 0;
  }

  void pair_moved(const List& old, const List& current) {
    if (old.size() * current.size() > kMaxComparisons) return;
    if (old.size() * current.size() == 1 && !old[0]->position && !current[0]->position) {
      if (may_be_one(*old[0], *current[0])) add_pair(old[0]->name, current[0]->name);
      return;
    }
    Matrix scores;
    for (const Candidate* a : old) {
      std::vector<double>& row = scores.emplace_back();
      for (const Candidate* b : current) row.push_back(score(*a, *b));
    }
    for (const auto& [i, j] : align(scores)) add_pair(old[i]->name, current[j]->name);
  }

  // Gives one name to similar functions that could not be paired, so that a diff does not show one
  // as removed and another as new.
  void pool_doubtful(const List& old, const List& current) {
    const auto pool = [&](const List& side, const List& other, Names& names) {
      for (const Candidate* function : side) {
        const auto resembles = [&](const Candidate* candidate) {
          return candidate->is_frequent && candidate->position &&
                 may_be_one(*function, *candidate) && similarity(*function, *candidate) > 0;
        };
        if (function->is_frequent && function->position && std::ranges::any_of(other, resembles))
          names[function->name] = *pools.insert(name_of_pool(short_name_of(function->stem))).first;
      }
    };
    pool(old, current, old_names);
    pool(current, old, new_names);
  }

  const Candidates old_;
  const Candidates new_;
  // How far each known call site has moved between the profiles, by file and old line.
  std::map<std::string, std::map<std::int64_t, std::int64_t>> shifts_;
};

}  // namespace

Names pair_functions(Profile& old, Profile& current, Measure measure) {
  separate_namesakes({&old, &current});
  const Pairer pairer({old, measure}, {current, measure});
  Names former_names;
  for (Function& function : old.functions) {
    const auto pair = pairer.old_names.find(function.name);
    if (pair == pairer.old_names.end() || pair->second == function.name) continue;
    if (!pairer.pools.contains(pair->second)) former_names[pair->second] = function.name;
    function.name = pair->second;
  }
  for (Function& function : current.functions) {
    if (const auto pair = pairer.new_names.find(function.name); pair != pairer.new_names.end())
      function.name = pair->second;
  }
  return former_names;
}

}  // namespace ocs

#include "symbolizer/analysis/candidates.h"

#include <charconv>
#include <sstream>

#include "symbolizer/analysis/rows.h"
#include "symbolizer/base/text.h"

namespace ocs {
namespace {

// A function with 10 samples in one run has none in the next less than once in a thousand times.
bool is_frequent(const Weight& weight) {
  const auto sum = static_cast<double>(weight.sum);
  return sum > 0 && sum * sum >= 10 * weight.variance;
}

Candidate split_position(const std::string& name) {
  struct Form {
    std::string_view mark;
    int base;
    std::string_view stem_end;
  };
  constexpr std::array<Form, 5> kForms = {{{"(fun:", 10, "(fun)"},
                                           {"(fun@0x", 16, "(fun)"},
                                           {"(fun@", 10, "(fun)"},
                                           {"+0x", 16, "+"},
                                           {"@", 10, ""}}};
  for (const auto& [mark, base, stem_end] : kForms) {
    const std::size_t at = name.rfind(mark);
    if (at == std::string::npos) continue;
    std::int64_t position = 0;
    const auto [end, error] =
        std::from_chars(name.data() + at + mark.size(), name.data() + name.size(), position, base);
    if (error == std::errc() && std::string_view(end).find('.') == std::string_view::npos)
      return {name, name.substr(0, at) += stem_end, position, mark.ends_with(':')};
  }
  return {name, name};
}

}  // namespace

Candidates::Candidates(const Profile& profile, Measure measure) {
  Table<FunctionId, Candidate*> by_id;
  for (const Function& function : profile.functions) {
    Candidate candidate = split_position(function.name);
    candidate.file = function.file;
    if (function.library != kNone<LibraryId>)
      candidate.build_id = profile.libraries[function.library].build_id;
    if (!candidate.build_id.empty()) builds.insert(candidate.build_id);
    by_id.add(&functions.try_emplace(function.name, std::move(candidate)).first->second);
  }
  const StackWeights weights = weigh(profile, measure);
  for (const ReportRow& row : sum_groups(profile, by_function(profile), weights))
    functions.at(row.name).is_frequent = is_frequent(row.total);

  // A call is frequent if any one of its call tree nodes is. The nodes are not summed, as a
  // recursive call is in one sample many times.
  std::map<std::pair<FrameId, FunctionId>, bool> calls;
  const auto note_call = [&](StackId stack, const Weight& subtree) {
    const auto [frame, parent] = profile.stacks[stack];
    if (parent != kNone<StackId>)
      calls[{profile.stacks[parent].key, profile.frames[frame].function}] |= is_frequent(subtree);
  };
  for_each_subtree(
      profile, weights, [](StackId) {}, note_call);
  std::map<decltype(call_lines)::key_type, std::map<std::int64_t, bool>> lines;
  for (const auto& [call, frequent] : calls) {
    const Frame& site = profile.frames[call.first];
    Candidate& caller = *by_id[site.function];
    Candidate& callee = *by_id[call.second];
    caller.neighbours.insert("calls " + short_name_of(callee.stem));
    callee.neighbours.insert("under " + short_name_of(caller.stem));
    if (site.line != 0 && !caller.position)
      lines[{caller.file, caller.stem, callee.stem}][site.line] |= frequent;
  }
  for (const auto& [call, seen] : lines) {
    if (seen.size() == 1 && seen.begin()->second) call_lines[call] = seen.begin()->first;
  }
}

std::string short_name_of(std::string_view stem) {
  if (stem.starts_with("Stdlib.") && stem.find('.', 7) != std::string_view::npos)
    stem.remove_prefix(7);
  const std::size_t last = stem.rfind(stem.ends_with(')') ? ".(" : ".");
  if (last == std::string_view::npos || stem[0] < 'A' || stem[0] > 'Z') return std::string(stem);
  return std::string(stem.substr(0, stem.find('.'))) += stem.substr(last);
}

bool may_be_one(const Candidate& a, const Candidate& b) {
  if (a.stem == b.stem) return true;
  if (!a.file.empty() && !b.file.empty() && base_name(a.file) != base_name(b.file)) return false;
  const bool a_is_longer = a.stem.size() > b.stem.size();
  std::istringstream longer((a_is_longer ? a : b).stem);
  std::istringstream shorter((a_is_longer ? b : a).stem);
  for (std::string wanted, part; std::getline(shorter, wanted, '.');) {
    while (std::getline(longer, part, '.') && part != wanted) continue;
    if (!longer) return false;
  }
  return true;
}

}  // namespace ocs

#include "cli/commands/annotate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <charconv>
#include <sstream>

#include "cli/terminal/own_code_view.h"
#include "cli/terminal/text_table.h"
#include "daemon/linux/clock.h"
#include "daemon/log/log.h"
#include "symbolizer/analysis/pattern.h"
#include "symbolizer/analysis/rows.h"
#include "symbolizer/base/quantities.h"
#include "symbolizer/base/text.h"

namespace ocs {
namespace {

constexpr std::uint32_t kContextLines = 3;
// A caller that may be missing under other code may still be one of the annotated lines.
constexpr std::uint32_t kElsewhere = UINT32_MAX;

struct Annotated {
  std::string file;
  std::string function;  // `function` is empty when a whole file is annotated.
  std::string library;

  // An annotated function also covers its local and anonymous functions, which lie in its source.
  [[nodiscard]] bool covers(const std::string& name, const std::string& its_file) const {
    return its_file == file &&
           (function.empty() || name == function || name.starts_with(function + "."));
  }
};

Annotated find_annotated(const Profile& profile, const std::string& name) {
  std::vector<Function> functions(profile.functions.begin(), profile.functions.end());
  for (const SourceFrame& caller : profile.tail_callers)
    functions.push_back({caller.function, caller.file});
  std::set<std::string> files;
  for (const Function& each : functions) {
    if (each.file.ends_with("/" + name) || (!each.file.empty() && name.ends_with("/" + each.file)))
      files.insert(each.file);
  }
  if (std::ranges::count(functions, name, &Function::file) != 0) files = {name};
  if (files.size() > 1)
    throw Error(fmt::format("{} files are named {}", files.size(), name),
                fmt::format("name one of {}", fmt::join(files, " or ")));
  const std::string function = files.empty() ? find_function(profile, name) : "";
  const Function& found = *std::ranges::find_if(functions, [&](const Function& each) {
    return files.empty() ? each.name == function : files.contains(each.file);
  });
  if (found.file.empty())
    throw Error(function + " has no source file in the profile",
                "build it with -g, and do not strip it");
  return {found.file, function,
          found.library == kNone<LibraryId> ? "" : profile.libraries[found.library].path};
}

// The rows of the annotated lines are named by their numbers.
std::optional<std::uint32_t> line_of(const std::string& row) {
  std::uint32_t line = 0;
  const auto result = std::from_chars(row.data(), row.data() + row.size(), line);
  return result.ec == std::errc() ? std::optional(line) : std::nullopt;
}

Time modified_at(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? nanoseconds(status.st_mtim) : kForever;
}

// Reads the source file to annotate, and warns if it seems to have changed since the build. A
// profile has no copy of the source, so only modification times and the line count can show that.
std::vector<std::string> read_lines(const Profile& profile, const Annotated& subject,
                                    const Sources& sources, std::uint32_t last_line) {
  const std::optional<std::string> path = sources.find(subject.file);
  const std::optional<std::string> text = sources.read(subject.file);
  if (!path || !text) {
    log::warning(Error(subject.file + " is missing, so there are only its line numbers",
                       "give its tree with --source-dir"));
    return {};
  }
  std::vector<std::string> lines;
  std::istringstream stream(*text);
  for (std::string line; std::getline(stream, line);) {
    if (line.ends_with('\r')) line.pop_back();
    lines.push_back(printable(replace_all(line, "\t", "    ")));
  }
  const Time built = std::min(modified_at(subject.library),
                              profile.has_times() ? profile.start_unix_ns : kForever);
  if (lines.size() < last_line || modified_at(*path) > built) {
    log::warning(Error(
        *path +
            " has changed since the program was built, so the weights may be beside other lines",
        "give the tree as it was with --source-dir"));
  }
  return lines;
}

// Returns the callers that tail calls hide, by the line that a remark on each goes under.
std::multimap<std::uint32_t, MissingCaller> find_remarks(const Profile& profile,
                                                         const Annotated& subject,
                                                         Grouping by_number,
                                                         const StackWeights& weights) {
  const Grouping all = group_frames(profile, [](const Frame&) { return ""; });
  std::vector<MissingCaller> callers = find_missing_callers(profile, all, weights);
  const OwnCode own(profile);
  credit_own_code(profile, own, by_number);
  std::ranges::copy_if(find_missing_own_callers(profile, own, by_number, weights),
                       std::back_inserter(callers),
                       [](const MissingCaller& each) { return !each.is_certain(); });
  std::multimap<std::uint32_t, MissingCaller> remarks;
  const std::uint64_t total = total_of(weights).sum;
  for (const MissingCaller& missing : callers) {
    if (!is_notable(missing, 0, total)) continue;
    if (subject.covers(missing.function.function, missing.function.file)) {
      remarks.emplace(missing.function.line, missing);
    } else if (const auto line = line_of(missing.row)) {
      remarks.emplace(*line, missing);
    } else if (!missing.is_certain() && missing.weight > total / 20) {
      remarks.emplace(kElsewhere, missing);
    }
  }
  return remarks;
}

}  // namespace

void print_annotated(const Profile& profile, const View& view, const std::string& name,
                     const Sources& sources, bool all_lines) {
  const Annotated subject = find_annotated(profile, name);
  const Measure measure = view.measure;
  Grouping by_number = group_frames(profile, [&](const Frame& frame) {
    const Function& function = profile.functions[frame.function];
    return subject.covers(function.name, function.file) ? std::to_string(frame.line) : "";
  });
  if (view.mine) credit_own_code(profile, OwnCode(profile), by_number);
  const StackWeights weights = weigh(profile, measure);
  std::map<std::uint32_t, ReportRow> rows;
  for (const ReportRow& row : sum_groups(profile, by_number, weights)) {
    if (const auto line = line_of(row.name)) rows[*line] = row;
  }
  const auto remarks = find_remarks(profile, subject, by_number, weights);
  for (const auto& [line, missing] : remarks) {
    if (line != kElsewhere) rows.try_emplace(line);
  }
  if (rows.empty())
    throw Error(name + " has no weight in this selection",
                "choose another with ocsampled report FILE");
  const std::vector<std::string> lines =
      read_lines(profile, subject, sources, rows.rbegin()->first);

  std::set<std::uint32_t> shown;
  for (const auto& [line, row] : rows) {
    shown.insert(line);
    for (std::uint32_t near = std::max(line, kContextLines + 1) - kContextLines;
         line != 0 && near <= std::min<std::size_t>(line + kContextLines, lines.size()); near++)
      shown.insert(near);
  }
  for (std::uint32_t line = 1; all_lines && line <= lines.size(); line++) shown.insert(line);
  const std::uint64_t whole = total_of(weights).sum;
  const auto total = static_cast<double>(whole);
  const auto share = [&](const Weight& weight) {
    return weight.sum == 0 ? "" : percent(static_cast<double>(weight.sum) / total);
  };
  print_line(fmt::format(
      "{}{}{}, in {} {}\n", subject.function, subject.function.empty() ? "" : " in ", subject.file,
      show_amount(total * unit_of(profile, measure), measure), measure.description));
  TextTable table({"self", "total", "line", ""});
  std::uint32_t last = 0;
  for (const std::uint32_t line : shown) {
    if (last != 0 && line != last + 1 && !lines.empty())
      table.add({"", "", "...", ""}, Colour::kDim);
    last = line;
    const ReportRow& row = rows[line];
    table.add({share(row.self), share(row.total), line == 0 ? "?" : std::to_string(line),
               line == 0              ? "(at no known line)"
               : line <= lines.size() ? lines[line - 1]
                                      : ""},
              static_cast<double>(row.self.sum) >= total / 20 ? Colour::kRed : Colour::kPlain);
    for (auto [remark, end] = remarks.equal_range(line); remark != end; ++remark)
      table.add_remark("^ " + show_missing_caller(remark->second, whole), Colour::kBold);
  }
  table.print();
  print_line(
      "a line that ends in a tail call has left the stack, so it has none of that call's weight",
      Colour::kDim);
  for (auto remark = remarks.lower_bound(kElsewhere); remark != remarks.end(); ++remark)
    print_line("elsewhere, " + show_missing_caller(remark->second, whole));
}

}  // namespace ocs

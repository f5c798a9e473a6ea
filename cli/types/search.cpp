#include "cli/types/search.h"

#include <algorithm>
#include <deque>

#include "symbolizer/base/text.h"

namespace ocs {
namespace {

namespace fs = std::filesystem;

constexpr int kAnyDepth = 32;
// A program may lie in a home directory, so the search beside it is shallow and short.
constexpr int kDepthBesideProgram = 3;
constexpr std::size_t kMaxEntriesBesideProgram = 50'000;
constexpr std::size_t kMaxEntries = 1'000'000;
constexpr std::size_t kMaxDirectories = 10'000;

// Debian 13 keeps OCaml's libraries in a directory for each architecture.
constexpr std::array kSystemDirectories = {
    "/usr/lib/ocaml", "/usr/lib64/ocaml", "/usr/lib/x86_64-linux-gnu/ocaml",
    "/usr/lib/aarch64-linux-gnu/ocaml", "/usr/local/lib/ocaml"};

// A program that dune has promoted, or that was copied out, lies somewhere beside _build.
fs::path dune_context_beside(const fs::path& binary) {
  for (fs::path above = binary.parent_path(); above.has_relative_path();
       above = above.parent_path()) {
    if (std::error_code ignored; fs::is_directory(above / "_build/default", ignored))
      return above / "_build/default";
  }
  return {};
}

std::ptrdiff_t shared_components(const fs::path& a, const fs::path& b) {
  return std::distance(a.begin(), std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first);
}

}  // namespace

fs::path dune_context_of(const fs::path& path) {
  for (fs::path above = path; above.has_relative_path(); above = above.parent_path()) {
    if (above.parent_path().filename() == "_build") return above;
  }
  return {};
}

void FileSearch::add(std::vector<Directory>& list, const fs::path& path, bool is_near, int depth) {
  if (!path.empty() && added_.size() < kMaxDirectories && added_.emplace(path, depth).second)
    list.push_back({path, is_near, depth});
}

void FileSearch::add_binaries(std::span<const std::string> binaries) {
  if (binaries.empty()) return;
  program_ = places_.root + binaries.front();
  for (const std::string& given : places_.given)
    add(near_, fs::absolute(given).lexically_normal(), true, kAnyDepth);
  for (const std::string& binary : binaries) {
    const fs::path path = places_.root + binary;
    const fs::path directory = path.parent_path();
    const fs::path context = dune_context_of(path);
    const bool is_installed = directory.filename() == "bin" && context.empty();
    add(near_, context, true, kAnyDepth);
    add(near_, directory, true, is_installed ? 0 : kDepthBesideProgram);
    if (context.empty()) add(near_, dune_context_beside(path), true, kAnyDepth);
    if (is_installed && !binary.starts_with("/usr/bin/") && !binary.starts_with("/bin/"))
      add(installed_, directory.parent_path() / "lib", false, kAnyDepth);
  }
  if (!places_.opam_switch.empty())
    add(installed_, places_.root + places_.opam_switch + "/lib", false, kAnyDepth);
  for (const char* directory : kSystemDirectories)
    add(installed_, places_.root + directory, false, kAnyDepth);
}

void FileSearch::add_load_path(std::span<const std::string> directories) {
  for (const std::string& directory : directories)
    add(load_path_, places_.root + directory, false, 0);
}

// The walk is breadth first, so that its limit cuts off what is farthest away.
void FileSearch::list(Directory& directory) const {
  directory.is_listed = true;
  std::size_t room =
      directory.depth == kDepthBesideProgram ? kMaxEntriesBesideProgram : kMaxEntries;
  for (std::deque<std::pair<fs::path, int>> pending = {{directory.path, 0}}; !pending.empty();
       pending.pop_front()) {
    std::error_code error;
    for (fs::directory_iterator entry(pending.front().first, error);
         entry != fs::directory_iterator() && room != 0; entry.increment(error), room--) {
      const std::string& path = entry->path().native();
      if (path.ends_with(".cmt") || path.ends_with(".cmi")) {
        std::string unit = entry->path().stem();
        unit.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(unit.front())));
        directory.stems[unit].emplace_back(path.substr(0, path.size() - 4));
      } else if (pending.front().second < directory.depth && !entry->is_symlink(error) &&
                 entry->is_directory(error)) {
        pending.emplace_back(path, pending.front().second + 1);
      }
    }
  }
  // Each program of a dune project may have a Main, so the one nearest to this program comes first.
  for (auto& [unit, stems] : directory.stems) {
    std::ranges::sort(stems, {}, [&](const fs::path& stem) {
      return std::pair(-shared_components(stem, program_), stem);
    });
    stems.erase(std::unique(stems.begin(), stems.end()), stems.end());
  }
}

std::optional<FileSearch::Found> FileSearch::find(const std::string& unit, std::size_t index) {
  std::set<fs::path> seen;
  for (std::vector<Directory>* directories : {&near_, &load_path_, &installed_}) {
    for (Directory& directory : *directories) {
      if (!directory.is_listed) list(directory);
      const auto found = directory.stems.find(unit);
      if (found == directory.stems.end()) continue;
      for (const fs::path& stem : found->second) {
        if (seen.insert(stem).second && seen.size() > index) return Found{stem, directory.is_near};
      }
    }
  }
  return std::nullopt;
}

// dune hides its build directory from the compiler, and a build may have been moved. So the source
// is also looked for from each directory above the .cmt file.
std::vector<FileSearch::Source> FileSearch::find_sources(const fs::path& stem,
                                                         const std::string& source,
                                                         const std::string& build_directory) const {
  if (!source.ends_with(".ml")) return {};
  std::vector<Source> sources = {{places_.root + (fs::path(build_directory) / source).native()}};
  for (fs::path above = stem.parent_path(); above.has_relative_path();
       above = above.parent_path()) {
    if (std::error_code ignored; !fs::is_regular_file(above / source, ignored)) continue;
    sources.push_back({above / source});
    if (above == dune_context_of(stem))
      sources.push_back(
          {above.parent_path().parent_path() / replace_all(source, ".pp.ml", ".ml"), true});
    break;
  }
  return sources;
}

}  // namespace ocs

#include "symbolizer/analysis/installed_libraries.h"

#include <filesystem>
#include <map>

#include "symbolizer/analysis/grouping.h"
#include "symbolizer/analysis/weights.h"
#include "symbolizer/ocaml/libraries.h"

namespace ocs {
namespace {

namespace fs = std::filesystem;

struct Module {
  std::set<std::string_view> files;
  // A stack starts in an outermost module, as in that of the program's top-level code.
  bool is_outermost = false;

  // Half of the files suffice, as some are generated, and another project may have one such path.
  [[nodiscard]] bool is_in(const fs::path& directory) const {
    std::error_code ignored;
    const auto found = std::ranges::count_if(files, [&](std::string_view file) {
      // An absolute source path stays as it is, and may lie elsewhere.
      const fs::path path = directory / file;
      return path.native().starts_with((directory / "").native()) && fs::exists(path, ignored);
    });
    return found != 0 && 2 * found >= std::ssize(files);
  }
  [[nodiscard]] bool is_in_any(std::span<const fs::path> directories) const {
    return std::ranges::any_of(directories, [&](const fs::path& each) { return is_in(each); });
  }
};
using Modules = std::map<std::string_view, Module>;

std::map<LibraryId, Modules> modules_by_binary(const Profile& profile) {
  std::map<LibraryId, Modules> binaries;
  const auto add = [&](LibraryId binary, const std::string& function, const std::string& file) {
    const std::string_view name = top_module_of(function);
    if (name.empty()) return;
    Module& module = binaries[binary][name];
    if (!file.empty()) module.files.insert(file);
  };
  Table<FunctionId, char> may_be_own;
  for (const Function& function : profile.functions) {
    add(function.library, function.name, function.file);
    const std::string_view name = top_module_of(function.name);
    may_be_own.add(!name.empty() && !ocaml::is_standard_library(name) ? 1 : 0);
  }
  for (const Frame& frame : profile.frames) {
    if (frame.tail_caller == kNone<TailCallerId>) continue;
    const SourceFrame& caller = profile.tail_callers[frame.tail_caller];
    add(profile.functions[frame.function].library, caller.function, caller.file);
  }
  const auto outermost = fold_stacks(profile, kNone<FunctionId>, [&](FunctionId above, FrameId id) {
    const FunctionId function = profile.frames[id].function;
    return above == kNone<FunctionId> && may_be_own[function] != 0 ? function : above;
  });
  for (const auto& [stack, id] : outermost) {
    if (id == kNone<FunctionId>) continue;
    const Function& function = profile.functions[id];
    binaries[function.library][top_module_of(function.name)].is_outermost = true;
  }
  return binaries;
}

// Returns the directories above an executable that have the source of an outermost module. dune
// has the generated sources too, in _build/default.
std::vector<fs::path> find_source_trees(const fs::path& executable, const Modules& modules) {
  std::vector<fs::path> trees;
  for (fs::path above = executable.parent_path(); above.has_relative_path();
       above = above.parent_path()) {
    for (const fs::path& tree : {above, above / "_build/default"}) {
      if (std::ranges::any_of(modules, [&](const auto& entry) {
            return entry.second.is_outermost && entry.second.is_in(tree);
          }))
        trees.push_back(tree);
    }
  }
  return trees;
}

}  // namespace

InstalledLibraries find_installed_libraries(const Profile& profile) {
  InstalledLibraries libraries;
  std::set<std::string_view> own;
  for (const auto& [binary, modules] : modules_by_binary(profile)) {
    const std::vector<fs::path> trees = find_source_trees(
        binary == kNone<LibraryId> ? "" : profile.libraries[binary].path, modules);
    for (const auto& [name, module] : modules) {
      const bool is_guess = trees.empty() || module.files.empty();
      const std::string_view file = module.files.empty() ? "" : *module.files.begin();
      const bool is_own =
          !ocaml::is_standard_library(name) &&
          (is_guess ? !ocaml::is_well_known_library(name, file) : module.is_in_any(trees));
      libraries.modules.emplace(name);
      libraries.is_guess |= is_own && is_guess;
      if (is_own) own.insert(name);
    }
  }
  std::erase_if(libraries.modules, [&](const std::string& name) { return own.contains(name); });
  return libraries;
}

void adopt_modules(Profile& profile, std::span<const std::string> directories) {
  if (!profile.installed) profile.installed = find_installed_libraries(profile);
  if (directories.empty()) return;
  std::vector<fs::path> trees;
  std::error_code ignored;
  for (const std::string& directory : directories)
    trees.push_back(fs::weakly_canonical(directory, ignored));
  for (const auto& [binary, modules] : modules_by_binary(profile)) {
    for (const auto& [name, module] : modules) {
      if (!ocaml::is_standard_library(name) && module.is_in_any(trees))
        profile.installed->modules.erase(std::string(name));
    }
  }
}

void share_libraries(Profile& old, Profile& current) {
  InstalledLibraries both;
  for (const auto& [one, other] : {std::pair(&old, &current), {&current, &old}}) {
    InstalledLibraries libraries = one->installed.value();
    if (libraries.is_guess && !other->installed.value().is_guess) {
      for (const Function& function : other->functions)
        libraries.modules.erase(std::string(top_module_of(function.name)));
    }
    both.modules.merge(libraries.modules);
    both.is_guess |= libraries.is_guess;
  }
  old.installed = current.installed = both;
}

}  // namespace ocs

#include "symbolizer/analysis/own_code.h"

#include <filesystem>
#include <map>

#include "symbolizer/analysis/collections.h"
#include "symbolizer/analysis/reshape.h"
#include "symbolizer/model/recursion.h"
#include "symbolizer/ocaml/libraries.h"

namespace ocs {
namespace {

namespace fs = std::filesystem;

std::string_view top_module_of(std::string_view function) {
  const std::string_view module = module_of(function);
  return module.substr(0, module.find('.'));
}

struct Module {
  std::set<std::string_view> files;
  // A stack starts in an outermost module, as in that of the program's top-level code.
  bool is_outermost = false;

  // Half of the files suffice, as some are generated, and another project may have one such path.
  [[nodiscard]] bool is_in(const fs::path& directory) const {
    std::error_code ignored;
    const auto found = std::ranges::count_if(
        files, [&](std::string_view file) { return fs::exists(directory / file, ignored); });
    return found != 0 && 2 * found >= std::ssize(files);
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
    for (const auto& entry : modules) {
      const auto& [name, module] = entry;
      const bool is_guess = trees.empty() || module.files.empty();
      const bool is_own = !ocaml::is_standard_library(name) &&
                          (is_guess ? !ocaml::is_well_known_library(
                                          name, module.files.empty() ? "" : *module.files.begin())
                                    : std::ranges::any_of(trees, [&](const fs::path& tree) {
                                        return entry.second.is_in(tree);
                                      }));
      libraries.modules.emplace(name);
      libraries.is_guess |= is_own && trees.empty();
      if (is_own) own.insert(name);
    }
  }
  std::erase_if(libraries.modules, [&](const std::string& name) { return own.contains(name); });
  return libraries;
}

void adopt_modules(Profile& profile, std::span<const std::string> directories) {
  if (!profile.installed) profile.installed = find_installed_libraries(profile);
  if (directories.empty()) return;
  for (const auto& [binary, modules] : modules_by_binary(profile)) {
    for (const auto& [name, module] : modules) {
      for (const std::string& directory : directories) {
        if (module.is_in(directory)) profile.installed->modules.erase(std::string(name));
      }
    }
  }
}

void share_libraries(Profile& old, Profile& current) {
  InstalledLibraries both = OwnCode(old).libraries();
  InstalledLibraries added = OwnCode(current).libraries();
  both.modules.merge(added.modules);
  both.is_guess &= added.is_guess;
  old.installed = current.installed = both;
}

OwnCode::OwnCode(const Profile& profile)
    : libraries_(profile.installed ? *profile.installed : find_installed_libraries(profile)) {
  for (const Function& function : profile.functions) is_own_.push_back(has(function.name));
}

bool OwnCode::has(std::string_view function) const {
  const std::string_view module = top_module_of(function);
  return !module.empty() && !libraries_.modules.contains(module);
}

std::vector<std::string> OwnCode::modules(const Profile& profile) const {
  std::map<std::string, std::size_t> frames;
  for (const Frame& frame : profile.frames) {
    if (has(frame)) frames[std::string(top_module_of(profile.functions[frame.function].name))]++;
  }
  std::vector<std::string> names;
  names.reserve(frames.size());
  for (const auto& [name, count] : frames) names.push_back(name);
  std::ranges::stable_sort(names, std::greater{},
                           [&](const std::string& name) { return frames[name]; });
  return names;
}

// The root of an incomplete stack keeps its group, as the frames that it stands for may be the
// program's.
void credit_own_code(const Profile& profile, const OwnCode& own, Grouping& grouping) {
  const GroupId outside = grouping.names.add(std::string(kOutsideProgram));
  Table<StackId, GroupId> innermost;
  for (const StackId stack : profile.stacks.ids()) {
    const auto [id, parent] = profile.stacks[stack];
    const Frame& frame = profile.frames[id];
    const bool is_root = parent == kNone<StackId>;
    GroupId& group = grouping.last_frames[stack];
    if (!own.has(frame) &&
        !(is_root && profile.functions[frame.function].name.starts_with(kIncompletePrefix)))
      group = kNone<GroupId>;
    innermost.add(group != kNone<GroupId> ? group : is_root ? outside : innermost[parent]);
  }
  for (auto& [stack, attribution] : grouping.attributions) attribution.innermost = innermost[stack];
}

void keep_own_code(Profile& profile, const OwnCode& own) {
  const auto visibility_of = [&](const Frame& frame) {
    if (own.has(frame)) return Visibility::kShown;
    const std::string& name = profile.functions[frame.function].name;
    return name == kAwaitedBy || name == kFoldMarker ? Visibility::kIfFollowed
                                                     : Visibility::kHidden;
  };
  hide_frames(profile, visibility_of, kOutsideProgram);
}

std::map<std::string, Charged> sum_charged(const Profile& profile, const OwnCode& own,
                                           Measure measure, const SampleNamer& row_of) {
  const Grouping phases = by_gc_phase(profile);
  std::map<std::string, Charged> rows;
  for (const Track& track : profile.tracks) {
    for_each_sample(profile, track, measure, [&](const Sample& sample) {
      const StackId site = site_of(profile, measure, sample.stack);
      const Frame& leaf = profile.frames[profile.stacks[site].key];
      if (own.has(leaf)) return;
      const bool collects =
          phases.attributions[site].innermost < GroupId{index_of(GcPhase::kDomainSync)};
      Charged& row = rows[row_of(track, sample)];
      (collects ? row.gc : row.other) += sample.weight;
    });
  }
  return rows;
}

}  // namespace ocs

#include "cli/sharing/sources.h"

#include <unistd.h>

#include <filesystem>

#include "symbolizer/io/input_file.h"

namespace ocs {

namespace fs = std::filesystem;

Sources::Sources(const Profile& profile, std::vector<std::string> directories,
                 const std::string& profile_path)
    : directories_(std::move(directories)) {
  directories_.insert(directories_.end(), {".", fs::path(profile_path).parent_path()});
  for (const Function& function : profile.functions) names_.insert(function.file);
  for (const SourceFrame& caller : profile.tail_callers) names_.insert(caller.file);
  for (const Library& library : profile.libraries) {
    for (fs::path above = fs::path(library.path).parent_path(); above.has_relative_path();
         above = above.parent_path())
      directories_.push_back(above);
  }
}

std::optional<std::string> Sources::find(const std::string& name) const {
  if (!names_.contains(name)) return std::nullopt;
  for (const std::string& directory : directories_) {
    fs::path path = fs::path(directory) / name;
    std::error_code ignored;
    if (fs::is_regular_file(path, ignored) && access(path.c_str(), R_OK) == 0) return path;
  }
  return std::nullopt;
}

std::optional<std::string> Sources::read(const std::string& name) const try {
  constexpr std::size_t kMaxSourceBytes = 16 << 20;
  const std::optional<std::string> path = find(name);
  return path ? std::optional(read_text(*path, kMaxSourceBytes)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace ocs

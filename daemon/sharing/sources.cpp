#include "daemon/sharing/sources.h"

#include <filesystem>

#include "symbolizer/io/input_file.h"

namespace ocs {

namespace fs = std::filesystem;

Sources::Sources(const Profile& profile, std::vector<std::string> directories)
    : directories_(std::move(directories)) {
  for (const Function& function : profile.functions) names_.insert(function.file);
  for (const Library& library : profile.libraries) {
    for (fs::path above = fs::path(library.path).parent_path(); above.has_relative_path();
         above = above.parent_path())
      directories_.push_back(above);
  }
}

std::optional<std::string> Sources::read(const std::string& name) const {
  constexpr std::size_t kMaxSourceBytes = 16 << 20;
  if (!names_.contains(name)) return std::nullopt;
  for (const std::string& directory : directories_) {
    const fs::path path = fs::path(directory) / name;
    std::error_code ignored;
    try {
      if (fs::is_regular_file(path, ignored)) return read_text(path, kMaxSourceBytes);
    } catch (const Error&) {
      continue;  // The next directory may have one that can be read.
    }
  }
  return std::nullopt;
}

}  // namespace ocs

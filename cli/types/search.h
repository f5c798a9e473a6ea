// Finds the compiler's files for a program's units, in the places where builds leave them.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

namespace ocs {

// Returns the directory of dune's build context that `path` is in, such as _build/default, or "".
[[nodiscard]] std::filesystem::path dune_context_of(const std::filesystem::path& path);

class FileSearch {
 public:
  struct Places {
    std::vector<std::string> given{};  // The directories of --types.
    // The root directory of a process in a container, to put before its paths, or else empty.
    std::string root{};
    std::string opam_switch{};
  };
  struct Found {
    std::filesystem::path stem;  // The stem is the files' path without its extension.
    bool is_near;
  };
  struct Source {
    std::filesystem::path path;
    // An original is the user's file, from which dune has copied or preprocessed the source.
    bool is_original = false;
  };

  explicit FileSearch(Places places) : places_(std::move(places)) {}

  void add_binaries(std::span<const std::string> binaries);
  void add_load_path(std::span<const std::string> directories);
  // Returns the unit's files number `index`, likeliest first. A directory is listed only once the
  // earlier ones have too few.
  [[nodiscard]] std::optional<Found> find(const std::string& unit, std::size_t index);
  // Returns the paths at which the source that a .cmt file names may be.
  [[nodiscard]] std::vector<Source> find_sources(const std::filesystem::path& stem,
                                                 const std::string& source,
                                                 const std::string& build_directory) const;

 private:
  struct Directory {
    std::filesystem::path path;
    bool is_near;
    int depth;
    bool is_listed = false;
    std::map<std::string, std::vector<std::filesystem::path>> stems{};  // The key is a unit's name.
  };

  void add(std::vector<Directory>& list, const std::filesystem::path& path, bool is_near,
           int depth);
  void list(Directory& directory) const;

  const Places places_;
  std::filesystem::path program_;
  std::vector<Directory> near_;
  std::vector<Directory> load_path_;
  std::vector<Directory> installed_;
  std::set<std::pair<std::filesystem::path, int>> added_;
};

}  // namespace ocs

#include "daemon/code/debug_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "daemon/linux/open_file.h"
#include "daemon/linux/unprivileged.h"

namespace ocs {
namespace {

constexpr const char* kSystemDebugDirectory = "/usr/lib/debug";
constexpr std::size_t kMaxDebugCandidates = 7;

}  // namespace

std::shared_ptr<const Fd> RootDirectories::of(Pid thread) {
  Fd fd = find_file(fmt::format("/proc/{}/root", thread));
  struct statx status {};
  if (statx(fd.get(), "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status) != 0) return nullptr;
  std::erase_if(by_mount_and_inode_, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<const Fd>& known = by_mount_and_inode_[{status.stx_mnt_id, status.stx_ino}];
  std::shared_ptr<const Fd> root = known.lock();
  if (!root) known = root = std::make_shared<Fd>(std::move(fd));
  return root;
}

DebugFileSearch::DebugFileSearch(const CodeFile& file, const Settings& settings)
    : path_(file.path),
      build_id_(file.info->build_id),
      link_(file.info->debug_link.name),
      root_(file.root),
      directories_(settings.debug_directories),
      owner_(file.stamp.writers.owner),
      serves_others_(settings.serves_others()) {
  directories_.emplace_back(kSystemDebugDirectory);
  if (link_.find('/') != std::string::npos) link_.clear();
}

// In /proc, the paths of a process in a chroot start at our own root.
std::string DebugFileSearch::directory_in_root() const {
  std::error_code error;
  const std::string root = root_ ? std::filesystem::read_symlink(path_of(*root_), error) : "";
  const std::string directory = path_.substr(0, path_.rfind('/') + 1);
  return directory.starts_with(root + '/') ? directory.substr(root.size()) : directory;
}

Fd DebugFileSearch::find_in_root(const std::string& path) const {
  if (!root_) return serves_others_ ? Fd() : find_file(path);
  if (!serves_others_) {
    const open_how how{O_PATH | O_CLOEXEC, 0, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    return Fd(static_cast<int>(syscall(SYS_openat2, root_->get(), path.c_str(), &how, sizeof how)));
  }
  // A link could lead to the service's own files. The names also reach every user who runs the
  // program, so they must not come from a third user.
  Fd found = find_without_links(*root_, path);
  struct stat status {};
  const bool is_trusted =
      fstat(found.get(), &status) == 0 && (status.st_uid == 0 || status.st_uid == owner_);
  return is_trusted ? std::move(found) : Fd();
}

std::vector<Fd> DebugFileSearch::open() const {
  if (!serves_others_) return open_candidates();
  std::vector<Fd> files;
  run_unprivileged([&] { files = open_candidates(); });
  return files;
}

std::vector<Fd> DebugFileSearch::open_candidates() const {
  std::vector<Fd> files;
  const auto add = [&](const Fd& handle) {
    if (files.size() == kMaxDebugCandidates) return;
    if (Fd fd = open_regular(handle)) files.push_back(std::move(fd));
  };
  const auto add_from_debug_directories = [&](const std::string& path) {
    for (const std::string& directory : directories_) add(find_file(directory + path));
    add(find_in_root(kSystemDebugDirectory + path));
  };
  if (build_id_.size() >= 4)
    add_from_debug_directories(
        fmt::format("/.build-id/{}/{}.debug", build_id_.substr(0, 2), build_id_.substr(2)));
  if (link_.empty() || !path_.starts_with('/')) return files;
  const std::string directory = directory_in_root();
  add(find_in_root(directory + link_));
  add(find_in_root(directory + ".debug/" + link_));
  add_from_debug_directories(directory + link_);
  return files;
}

}  // namespace ocs

#include "daemon/files/cache.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>

#include <filesystem>
#include <map>

#include "daemon/linux/clock.h"
#include "daemon/linux/open_file.h"
#include "daemon/sandbox/digest.h"
#include "symbolizer/elf/elf_file.h"

namespace ocs {
namespace {

// Opens or creates a directory. Returns an empty Fd unless only our user can write to it.
Fd open_own_directory(int parent, const char* name) {
  mkdirat(parent, name, 0700);
  Fd fd(openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat status {};
  const bool is_own = fstat(fd.get(), &status) == 0 && status.st_uid == geteuid() &&
                      (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return is_own ? std::move(fd) : Fd();
}

}  // namespace

// Under sudo, $XDG_CACHE_HOME and $CACHE_DIRECTORY may be another user's directories, in which root
// must create nothing.
Fd open_cache_directory() {
  const auto open_existing = [](const char* path) {
    return path == nullptr || access(path, F_OK) != 0 ? Fd() : open_own_directory(AT_FDCWD, path);
  };
  if (Fd given = open_existing(std::getenv("CACHE_DIRECTORY"))) return given;
  Fd base = open_existing(std::getenv("XDG_CACHE_HOME"));
  if (const passwd* user = base ? nullptr : getpwuid(geteuid()))
    base = open_own_directory(open_existing(user->pw_dir).get(), ".cache");
  return open_own_directory(base.get(), "ocsampled");
}

Cache::Cache() {
  const Fd self(open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
  if (self) build_ = ElfFile(self.get()).build_id();
  if (!build_.empty()) directory_ = open_cache_directory();
}

std::string Cache::name_of(const std::string& key) const {
  return Digest().add(build_).add(key).finish();
}

// A cache file starts with a SHA-256 digest of its name and its value, which detects corruption.
std::optional<std::string> Cache::get(const std::string& key) const {
  const std::string name = name_of(key);
  const Fd fd(
      openat(directory_.get(), name.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status {};
  if (fstat(fd.get(), &status) != 0 || status.st_uid != geteuid() ||
      std::cmp_less(status.st_size, Digest::kTextBytes) ||
      std::cmp_greater(status.st_size, kMaxBytes))
    return std::nullopt;
  std::string entry(static_cast<std::size_t>(status.st_size), '\0');
  if (read(fd.get(), entry.data(), entry.size()) != status.st_size ||
      !entry.starts_with(
          Digest().add(name).add(std::string_view(entry).substr(Digest::kTextBytes)).finish()))
    return std::nullopt;
  futimens(fd.get(), nullptr);
  entry.erase(0, Digest::kTextBytes);
  return entry;
}

void Cache::put(const std::string& key, std::string_view value) {
  const std::lock_guard lock(writing_);
  if (!directory_) return;
  const std::string name = name_of(key);
  const std::string draft = fmt::format("{}.{}", name, now());
  const std::string entry = Digest().add(name).add(value).finish().append(value);
  const Fd fd(
      openat(directory_.get(), draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (write(fd.get(), entry.data(), entry.size()) != std::ssize(entry) ||
      renameat(directory_.get(), draft.c_str(), directory_.get(), name.c_str()) != 0)
    unlinkat(directory_.get(), draft.c_str(), 0);
  if ((written_since_trim_ += entry.size()) < kMaxBytes / 8) return;
  written_since_trim_ = 0;
  trim();
}

// Removes the least recently used cache entries, leaving room for the writes until the next trim.
void Cache::trim() const {
  namespace fs = std::filesystem;
  std::multimap<fs::file_time_type, fs::directory_entry, std::greater<>> entries;
  std::error_code error;
  for (fs::directory_iterator entry(path_of(directory_), error), end; entry != end;
       entry.increment(error))
    entries.emplace(entry->last_write_time(error), *entry);
  std::uint64_t bytes = 0;
  for (const auto& [time, entry] : entries) {
    if (entry.is_regular_file(error) &&
        (bytes += entry.file_size(error)) > kMaxBytes - kMaxBytes / 8)
      fs::remove(entry.path(), error);
  }
}

}  // namespace ocs

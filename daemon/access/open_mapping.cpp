#include "daemon/access/open_mapping.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <cerrno>

#include "daemon/access/unprivileged.h"
#include "daemon/linux/open_file.h"

namespace ocs {
namespace {

// A time in the future is another machine's clock, and says nothing.
bool is_since(std::uint64_t unix_time, Time time) {
  return time != 0 && unix_time > to_unix(time) && unix_time <= read_clock(CLOCK_REALTIME);
}

// On these file systems, stat can give another device than a mapping of the same file has.
bool has_virtual_devices(const Fd& file) {
  constexpr std::uint32_t kBcachefsMagic = 0xca451a4e;
  struct statfs system {};
  if (fstatfs(file.get(), &system) != 0) return false;
  const auto type = static_cast<std::uint32_t>(system.f_type);
  return type == OVERLAYFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC || type == FUSE_SUPER_MAGIC ||
         type == kBcachefsMagic;
}

// What a path must show, beyond the mapping's inode, to be taken for the mapped file.
enum class Proof {
  kNone,    // The path leads to whatever the process has mapped now.
  kTime,    // The file has not changed since it was mapped.
  kDevice,  // The file is also on the mapping's device, so that no user can have made it look so.
};

Fd open_if_same(const Fd& handle, Proof proof, const CodeMapping& mapping, Time time) {
  struct stat status {};
  if (!handle || fstat(handle.get(), &status) != 0) return {};
  // On overlayfs, stat may give another device and inode than the mapping's. Inode numbers are also
  // reused at once, so only the time shows that a path has not been given a new file.
  const bool same_device = status.st_dev == mapping.device;
  const bool same_inode = status.st_ino == mapping.inode;
  const bool untouched = !is_since(nanoseconds(status.st_ctim), time);
  const bool same =
      proof == Proof::kNone ? same_inode || (!same_device && untouched) : same_inode && untouched;
  if (!same || is_since(nanoseconds(status.st_mtim), time) ||
      !(same_device || (proof != Proof::kDevice && has_virtual_devices(handle)))) {
    errno = ESTALE;
    return {};
  }
  return open_regular(handle);
}

}  // namespace

bool modified_since(const FileStamp& stamp, Time time) { return is_since(stamp.modified, time); }

FileStamp stamp_of(const Fd& fd) {
  struct statx status {};
  statx(fd.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &status);
  return {makedev(status.stx_dev_major, status.stx_dev_minor),
          status.stx_ino,
          status.stx_size,
          nanoseconds({status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec}),
          {status.stx_uid, (status.stx_mode & (S_IWGRP | S_IWOTH)) != 0}};
}

Fd open_mapping(const CodeMapping& mapping, Time time, bool serves_others) {
  const std::string process = fmt::format("/proc/{}", mapping.thread);
  const Proof proof = serves_others ? Proof::kDevice : Proof::kTime;
  const auto open_path = [&](const std::string& path, Proof needed) {
    return open_if_same(find_file(path), needed, mapping, time);
  };
  Fd fd = open_path(fmt::format("{}/map_files/{:x}-{:x}", process, mapping.start, mapping.end),
                    Proof::kNone);
  if (!fd) fd = open_path(process + "/root" + mapping.path, proof);
  // Without privilege, this is the one way to a deleted program.
  if (!fd && time == 0) fd = open_path(process + "/exe", Proof::kTime);
  if (!fd) fd = open_path(mapping.path, proof);
  if (!fd && serves_others && errno == ESTALE) {
    // A link through /proc/self could lead to a file that the service holds for another user.
    run_unprivileged([&] {
      fd = open_if_same(find_without_links(find_file("/"), mapping.path), Proof::kTime, mapping,
                        time);
    });
  }
  return fd;
}

Fd open_vdso() {
  Fd copy(memfd_create("vdso", MFD_CLOEXEC));
  // A memfd starts as writable by all, and so would get a parser of its own.
  fchmod(copy.get(), S_IRUSR);
  for (const CodeMapping& mapping : proc::code_mappings(static_cast<Pid>(getpid()))) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number.
    const auto* start = reinterpret_cast<const void*>(mapping.start);
    if (mapping.path == "[vdso]" && write(copy.get(), start, mapping.end - mapping.start) > 0)
      return copy;
  }
  return {};
}

}  // namespace ocs

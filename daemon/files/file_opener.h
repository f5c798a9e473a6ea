// Opens mapped files on other threads, so that a hung mount cannot stop the thread that samples.
#pragma once

#include <future>
#include <list>

#include "daemon/access/access.h"
#include "daemon/host/host.h"

namespace ocs {

// An OpenedFile holds O_PATH descriptors, as closing one of those never waits for a file server.
struct OpenedFile {
  OpenResult result;
  std::string path{};
  Fd handle{};
  // The process's root directory, kept for the debug file search in case the process exits first.
  Fd root{};
  std::pair<std::uint64_t, std::uint64_t> root_identity{};  // The root's mount id and inode.
  bool is_remote = false;
};

class FileOpener {
 public:
  explicit FileOpener(const Access& access) : access_(access) {}

  // Opens a mapped file. If the open is slow, returns nothing, and take_finished() has it later.
  [[nodiscard]] std::optional<OpenedFile> open(FileId file, const CodeMapping& mapping, Time time);
  [[nodiscard]] std::vector<OpenedFile> take_finished();
  // Discards the result of a slow open.
  void cancel(FileId file);

 private:
  struct SlowOpen {
    FileId file;
    std::optional<std::uint32_t> user;
    std::uint64_t device;
    std::future<OpenedFile> opened;
    bool cancelled = false;
  };

  Access access_;
  std::list<SlowOpen> slow_;
};

}  // namespace ocs

#include "symbolizer/io/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#include <filesystem>
#include <memory>

#include "symbolizer/base/error.h"
#include "symbolizer/base/fd.h"
#include "symbolizer/base/gzip.h"

namespace ocs {
namespace {

namespace fs = std::filesystem;

Error cannot_write(const std::string& path, int code = errno) {
  const char* hint = "name a file in a directory that exists and that you can write to";
  if (code == ENOSPC || code == EDQUOT || code == EFBIG)
    hint = "free some space, or name a file on another disk";
  return system_error("cannot write " + path, hint, code);
}

// A temporary file beside the target, which is removed unless it is renamed over the target.
class Draft {
 public:
  Draft(const std::string& target, const std::string& shown)
      : path_(fs::path(target).replace_filename(".ocsampled-XXXXXX")),
        fd_(mkostemp(path_.data(), O_CLOEXEC)) {
    if (!fd_) throw cannot_write(shown);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (!path_.empty()) unlink(path_.c_str());
  }

  [[nodiscard]] int fd() const { return fd_.get(); }

  bool replace(const std::string& target) {
    if (fsync(fd()) != 0 || rename(path_.c_str(), target.c_str()) != 0) return false;
    path_.clear();
    return true;
  }

 private:
  std::string path_;
  Fd fd_;
};

mode_t default_mode() {
  const mode_t mask = umask(0);
  umask(mask);
  return 0666 & ~mask;
}

std::uint64_t stream(int fd, const std::string& path,
                     const std::function<void(const Sink&)>& produce) {
  // libdeflate is three times as fast as zlib, but needs all the data at once. So the start is held
  // back, and only a larger file is streamed through zlib. Its level 3 is three times as fast as
  // its default, for a file about 15% larger.
  constexpr std::size_t kMaxHeldBytes = 4 << 20;
  const bool compresses = path.ends_with(".gz");
  std::unique_ptr<gzFile_s, decltype(&gzclose)> file(nullptr, gzclose);
  const auto write = [&](std::string_view bytes, bool deflates) {
    if (!file) file.reset(gzdopen(dup(fd), deflates ? "wb3" : "wT"));
    if (!file || gzfwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size())
      throw cannot_write(path);
  };
  std::string held;
  held.reserve(kMaxHeldBytes);
  std::uint64_t produced = 0;
  produce([&](std::string_view piece) {
    if ((produced += piece.size()) <= kMaxHeldBytes) {
      held += piece;
      return;
    }
    write(std::exchange(held, {}), compresses);
    write(piece, compresses);
  });
  if (!file) write(compresses ? gzip(held, 1) : held, false);
  if (gzclose(file.release()) != Z_OK) throw cannot_write(path);
  const off_t size = lseek(fd, 0, SEEK_CUR);
  return size > 0 ? static_cast<std::uint64_t>(size) : produced;
}

}  // namespace

OutputFile::OutputFile(std::string path, std::optional<UserIds> owner)
    : path_(std::move(path)), owner_(owner) {
  if (path_ == "-") return;
  struct stat status {};
  if (stat(path_.c_str(), &status) != 0) {
    if (errno != ENOENT || fs::path(path_).filename().empty()) throw cannot_write(path_);
    target_ = path_;
  } else if (S_ISDIR(status.st_mode)) {
    throw cannot_write(path_, EISDIR);
  } else if (access(path_.c_str(), W_OK) != 0) {
    throw cannot_write(path_);
  } else if (S_ISREG(status.st_mode) && !path_.starts_with("/dev/std") &&
             !path_.starts_with("/dev/fd/")) {
    target_ = fs::canonical(path_);
  }
  if (!target_.empty()) const Draft trial(target_, path_);
}

std::uint64_t OutputFile::write(const std::function<void(const Sink&)>& produce) const {
  if (target_.empty()) {
    const Fd fd(path_ == "-" ? dup(STDOUT_FILENO)
                             : open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!fd) throw cannot_write(path_);
    return stream(fd.get(), path_, produce);
  }
  Draft draft(target_, path_);
  // Errors of `fchmod` and `fchown` are ignored, as some file systems have no modes or owners.
  fchmod(draft.fd(), default_mode());
  if (owner_) std::ignore = fchown(draft.fd(), owner_->user, owner_->group);
  const std::uint64_t bytes = stream(draft.fd(), path_, produce);
  if (!draft.replace(target_)) throw cannot_write(path_);
  return bytes;
}

}  // namespace ocs

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <tuple>

#include "bpf/abi/tables.h"
#include "daemon/capture/loader.h"
#include "daemon/capture/pool.h"
#include "daemon/system/open_mapping.h"

namespace ocs {

// A file that some process has mapped as code, with the table that all such processes share.
struct CodeFile {
  FileId id;
  std::string path;
  ocs_status status;  // OCS_WALKING once its table is in the pool.
  std::shared_ptr<const Fd> fd{};
  FileStamp stamp{};
  std::optional<ocaml::Kind> kind{};
  std::optional<Outline> outline{};
  Pool::Block table{};
  bool unreadable = false;  // So its kind is only assumed.
  bool secret = false;      // Perhaps of another user's process, so no warning may name it.
  bool classifying = false;
  bool loading = false;
  Time last_used = 0;

  [[nodiscard]] bool unchanged() const { return fd && stamp_of(*fd) == stamp; }
};

// Opens, loads and evicts them. A file is in use while someone else holds its pointer.
class Files {
 public:
  // Called with each file just before it is dropped.
  using Farewell = std::function<void(const CodeFile&)>;

  // With `by_path`, each path to a file has its own CodeFile. The service needs that, since the
  // path by which one user runs a program must not show in another's profile.
  Files(Pool& pool, Loader& loader, bool by_path, Farewell farewell)
      : pool_(pool), loader_(loader), by_path_(by_path), farewell_(std::move(farewell)) {}

  // A file that cannot be opened has a status that says so.
  [[nodiscard]] std::shared_ptr<CodeFile> open(const CodeMapping& mapping, Time time);
  // Starts on a file that is about to be mapped.
  void preload(const std::string& path);

  // Each does its work once, in the background.
  void classify(CodeFile& file);
  void load(CodeFile& file);

  // Drops the least recently used of the unused files, down to the limits. Says whether a file that
  // was waiting for room now has its table.
  bool trim();
  void for_each(const std::function<void(const CodeFile&)>& visit) const;
  void drop_all();

  [[nodiscard]] std::size_t peak_open() const { return peak_open_; }
  [[nodiscard]] std::size_t unusable() const { return unusable_; }
  [[nodiscard]] const std::set<std::string>& ocaml_versions() const { return ocaml_versions_; }

 private:
  using Key = std::tuple<std::uint64_t, std::uint64_t, std::string>;

  [[nodiscard]] Key key_of(std::uint64_t device, std::uint64_t inode,
                           const std::string& path) const {
    return {device, inode, by_path_ ? path : ""};
  }
  std::shared_ptr<CodeFile> add(std::string path, ocs_status status, Fd fd = {});
  std::shared_ptr<CodeFile> adopt(const std::string& path, Fd fd);
  std::shared_ptr<CodeFile> find_unchanged(const Key& key);
  void parse(CodeFile& file, ParseRequest::Kind kind);
  void accept(CodeFile& file, ParseReply reply);
  void drop(const CodeFile& file);
  bool store_table(CodeFile& file);
  void evict(std::size_t max_unused);
  void warn_once(const std::string& message, const std::string& hint);

  Pool& pool_;
  Loader& loader_;
  bool by_path_;
  Farewell farewell_;
  std::map<FileId, std::shared_ptr<CodeFile>> files_;
  std::map<Key, FileId> by_inode_;
  std::shared_ptr<CodeFile> vdso_;
  std::shared_ptr<CodeFile> anonymous_;
  std::uint32_t last_id_ = 0;
  std::size_t peak_open_ = 0;
  std::size_t unusable_ = 0;
  std::set<std::string> ocaml_versions_;
  std::set<std::string> given_hints_;
};

}  // namespace ocs

// Opens, loads and evicts the files that processes map.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <tuple>

#include "daemon/code/cache.h"
#include "daemon/code/debug_files.h"
#include "daemon/linux/open_mapping.h"
#include "daemon/process/code_file.h"
#include "daemon/sandbox/loader.h"

namespace ocs {

[[nodiscard]] inline bool is_unchanged(const CodeFile& file) {
  return file.fd && stamp_of(*file.fd).has_content_of(file.stamp);
}

// A file is in use while someone else holds its pointer.
class Files final : public FileSource {
 public:
  // This is called with each file just before it is dropped.
  using OnDrop = std::function<void(const CodeFile&)>;

  // With `serves_others`, each path to a file has its own CodeFile, since the path by which one
  // user runs a program must not show in another's profile.
  Files(Pool& pool, Loader& loader, bool serves_others, OnDrop on_drop)
      : pool_(pool), loader_(loader), serves_others_(serves_others), on_drop_(std::move(on_drop)) {}

  [[nodiscard]] std::shared_ptr<CodeFile> open(const CodeMapping& mapping, Time time) override;
  void classify(CodeFile& file) override;
  void load(CodeFile& file) override;
  // Starts to load a program that is about to run, and the C library that it will most likely use.
  void preload_program(const std::string& path);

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
    return {device, inode, serves_others_ ? path : ""};
  }
  void preload(const std::string& path);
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
  bool serves_others_;
  OnDrop on_drop_;
  // Only the loader's thread uses it, which can outlive us.
  std::shared_ptr<Cache> cache_ = std::make_shared<Cache>();
  std::map<FileId, std::shared_ptr<CodeFile>> files_;
  std::map<Key, FileId> by_inode_;
  RootDirectories roots_;
  std::shared_ptr<CodeFile> vdso_;
  std::shared_ptr<CodeFile> anonymous_;
  std::uint32_t last_id_ = 0;
  std::size_t peak_open_ = 0;
  std::size_t unusable_ = 0;
  std::set<std::string> ocaml_versions_;
  std::set<std::string> given_hints_;
};

}  // namespace ocs

// The files that a LiveHost holds open, and the parser jobs on them. Host describes the methods.
#pragma once

#include "daemon/files/cached_file.h"
#include "daemon/files/debug_files.h"
#include "daemon/files/file_opener.h"
#include "daemon/files/parser_pool.h"

namespace ocs {

[[nodiscard]] std::vector<CodeMapping> expected_files_of(const std::string& program);

class OpenFiles {
 public:
  OpenFiles(const Settings& settings, const Access& access)
      : access_(access),
        debug_directories_(settings.debug_directories),
        opener_(access),
        parsers_(settings.parser_timeout) {}

  [[nodiscard]] std::optional<OpenResult> open(FileId id, const CodeMapping& mapping, Time time);
  [[nodiscard]] std::vector<OpenResult> take_slow_opens();
  [[nodiscard]] bool is_unchanged(FileId id, Time since) const;
  void close(FileId id);

  void parse(ParseJob job);
  [[nodiscard]] std::vector<ParseResult> take_parse_results();
  [[nodiscard]] const ParserPool& parsers() const { return parsers_; }

 private:
  struct File {
    std::shared_ptr<const Fd> handle;
    FileStamp stamp;
    ParserKey parser;
    StrippedFile identity;
    std::shared_ptr<CachedFile> cached;  // Only the thread of the file's parser uses `cached`.
    bool is_loaded = false;  // A parser holds a loaded file's symbols until it gets a kDrop.
  };

  OpenResult keep(OpenedFile opened);

  Access access_;
  std::vector<std::string> debug_directories_;
  FileOpener opener_;
  ParserPool parsers_;
  // The cache is a shared_ptr, as the parsers' threads can outlive OpenFiles.
  std::shared_ptr<Cache> cache_ = std::make_shared<Cache>();
  std::map<FileId, File> files_;
  std::map<std::uint64_t, FileId> loads_;  // The file of each unfinished kLoad job, by job number.
  // Files share one descriptor for each distinct root directory.
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::weak_ptr<const Fd>> roots_;
};

}  // namespace ocs

// Names each distinct frame that was sampled, once, and only when asked to.
#pragma once

#include <map>
#include <unordered_map>

#include "daemon/code/parse_queue.h"
#include "daemon/model/batch.h"
#include "daemon/process/code_file.h"

namespace ocs {

struct NamingOptions {
  // Line numbers in C code take much memory: the C library's would be a sixth of the service's.
  bool with_c_lines = true;
  // A batch that is stored on a schedule must not wait for names behind every slow file.
  bool before_tables = false;
};

class FrameNames {
 public:
  // `batch` is the batch that is being filled, whose frames will need names.
  FrameNames(Host& host, ParseQueue& queue, const Batch& batch, NamingOptions options)
      : host_(host), queue_(queue), batch_(batch), options_(options) {}

  // Starts to name the file's new frames. `dropped` says that the file is about to be closed.
  void request(const CodeFile& file, bool dropped);
  [[nodiscard]] bool busy() const { return outstanding_ != 0; }

  // Prepares for a new batch. The names of files that were dropped before the previous batch are
  // forgotten, unless `keep_files` is set because some of its samples are still waiting.
  void start_batch(bool keep_files);
  // Returns whether the name of a requested frame is still to come.
  [[nodiscard]] bool is_pending(const FrameKey& key) const;

  // Fills in a finished batch's locations and files, with the names that have come so far.
  void describe(Batch& batch) const;

 private:
  struct NamedFile {
    Library library;
    FileStamp stamp;
    std::unordered_map<FrameKey, Location> locations{};
    bool dropped = false;
    bool failed = false;
    std::size_t requests = 0;  // The number of requests that the parser has yet to answer.
  };

  void accept(FileId id, std::span<const FrameKey> frames, ParseReply reply);
  [[nodiscard]] Location location_of(const FrameKey& key) const;

  Host& host_;
  ParseQueue& queue_;
  const Batch& batch_;
  NamingOptions options_;
  std::uint32_t scanned_ = 0;  // The number of the batch's frames that have gone into unnamed_.
  std::map<FileId, std::vector<FrameKey>> unnamed_;
  std::map<FileId, NamedFile> files_;
  std::vector<FileId> to_forget_;
  std::size_t outstanding_ = 0;
};

}  // namespace ocs

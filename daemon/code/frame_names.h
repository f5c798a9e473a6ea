// Symbolises the sampled frames on request, and each distinct frame only once.
#pragma once

#include <map>
#include <unordered_map>

#include "daemon/code/parse_queue.h"
#include "daemon/model/batch.h"
#include "daemon/process/code_file.h"

namespace ocs {

struct NamingOptions {
  // Line tables of C code are large: the C library's would take a sixth of the service's memory.
  bool with_c_lines = true;
  // With `before_tables`, the parser names frames before it builds queued unwind tables, so that
  // slow files do not delay the service's periodic batches.
  bool before_tables = false;
};

class FrameNames {
 public:
  // `batch` is the batch that is being filled, whose frames will need names.
  FrameNames(Host& host, ParseQueue& queue, const Batch& batch, NamingOptions options)
      : host_(host), queue_(queue), batch_(batch), options_(options) {}

  // Asks the parser to name a file's new frames. `dropped` means the file is about to be closed.
  void request(const CodeFile& file, bool dropped);
  [[nodiscard]] bool busy() const { return outstanding_ != 0; }

  // Prepares for a new batch, and frees the names of files that were closed before the previous
  // batch. `keep_files` keeps those names, for samples that were carried over to the new batch.
  void start_batch(bool keep_files);
  // Returns whether the parser has yet to answer the request to name a frame.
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
  // The number of the batch's frames already checked for missing names.
  std::uint32_t scanned_ = 0;
  std::map<FileId, std::vector<FrameKey>> unnamed_;
  std::map<FileId, NamedFile> files_;
  std::vector<FileId> to_forget_;
  std::size_t outstanding_ = 0;
};

}  // namespace ocs

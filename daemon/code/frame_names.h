// Names each distinct frame that was sampled, once, and only when asked to.
#pragma once

#include <map>
#include <unordered_set>

#include "daemon/code/files.h"
#include "daemon/model/batch.h"
#include "daemon/model/settings.h"

namespace ocs {

class FrameNames {
 public:
  using KernelNamer = std::function<std::string(std::uint64_t address)>;

  FrameNames(const RawStacks& stacks, Loader& loader, const Settings& settings,
             KernelNamer name_kernel);

  // Starts to name the file's new frames. It is called at the latest when the file is dropped.
  void request(const CodeFile& file, bool dropped);
  [[nodiscard]] bool busy() const { return outstanding_ != 0; }

  // Prepares for `stacks` to start afresh. Files that were dropped before the last such call are
  // forgotten, unless `keep_files`.
  void start_batch(bool keep_files);
  // Whether the name of a requested frame is still to come.
  [[nodiscard]] bool is_pending(FrameKey key) const;

  // Fills in the batch's frames and files, with the names that have come so far.
  void describe(Batch& batch) const;

 private:
  struct NamedFile {
    Library library;
    FileStamp stamp;
    std::unordered_map<std::uint64_t, Location> locations{};  // They are keyed by offset.
    bool dropped = false;
    bool failed = false;
    std::size_t requests = 0;  // The parser has yet to answer this many.
  };

  [[nodiscard]] Location location_of(FrameKey key) const;
  // Returns null for a label or the kernel.
  [[nodiscard]] const NamedFile* file_of(FrameKey key) const;

  const RawStacks& stacks_;
  Loader& loader_;
  const Settings& settings_;
  std::uint32_t scanned_ = 0;  // This many nodes of stacks_ have been searched for new frames.
  std::unordered_map<FileId, std::unordered_set<std::uint64_t>> unnamed_;
  std::map<FileId, NamedFile> files_;
  std::vector<FileId> to_forget_;
  std::size_t outstanding_ = 0;
  KernelNamer name_kernel_;
};

}  // namespace ocs

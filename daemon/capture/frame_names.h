#pragma once

#include <future>
#include <map>
#include <unordered_map>

#include "daemon/capture/aggregator.h"
#include "daemon/capture/settings.h"
#include "symbolizer/names/kernel_symbols.h"

namespace ocs {

// Names each distinct frame that was sampled, once, and only when asked to.
class FrameNames {
 public:
  struct NamedFile {
    Library library;
    FileStamp stamp;
    std::unordered_map<std::uint64_t, Location> locations{};  // By offset.
    bool dropped = false;
    bool failed = false;
    std::size_t requests = 0;  // That the parser has yet to answer.
  };

  FrameNames(const RawStacks& stacks, Loader& loader, const Settings& settings);

  // Reading the kernel's symbols takes a tenth of a second, which is better not left to the end.
  void start_on_kernel();
  // Starts on the file's new frames. It is called at the latest when the file is dropped.
  void request(const CodeFile& file, bool dropped);
  [[nodiscard]] bool busy() const { return outstanding_ != 0; }

  // For when `stacks` starts afresh. Files dropped before the last such call are forgotten, unless
  // `keep_files`.
  void turn_page(bool keep_files);
  // Whether the name of a requested frame is still to come.
  [[nodiscard]] bool is_pending(FrameKey key) const;

  // These are for frames whose request has been answered.
  [[nodiscard]] Location location_of(FrameKey key) const;
  // Null for a label or the kernel.
  [[nodiscard]] const NamedFile* file_of(FrameKey key) const;

 private:
  const RawStacks& stacks_;
  Loader& loader_;
  std::vector<std::string> debug_directories_;
  bool in_background_;
  std::uint32_t scanned_ = 0;  // Nodes of stacks_ whose frames are in unnamed_ or beyond.
  std::unordered_map<FileId, std::unordered_set<std::uint64_t>> unnamed_;
  std::map<FileId, NamedFile> files_;
  std::vector<FileId> to_forget_;
  std::size_t outstanding_ = 0;
  std::shared_future<KernelSymbols> kernel_;
};

}  // namespace ocs

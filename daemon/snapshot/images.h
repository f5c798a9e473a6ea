// The two sources of a ProcessImage, as the analyser reads them.
#pragma once

#include "heap/core_file.h"
#include "symbolizer/base/fd.h"

namespace ocs {

// A running process, read through the descriptors of its "mem" and "pagemap" files.
class LiveImage final : public heap::ProcessImage {
 public:
  LiveImage(Fd memory, Fd pages) : memory_(std::move(memory)), pages_(std::move(pages)) {}

  // The analyser can open nothing in /proc, so it is told of the mappings and the threads.
  void update(std::vector<heap::MappedRange> mappings, std::vector<heap::ThreadState> threads) {
    mappings_ = std::move(mappings);
    threads_ = std::move(threads);
  }

  [[nodiscard]] const std::vector<heap::MappedRange>& mappings() const override {
    return mappings_;
  }
  [[nodiscard]] std::vector<heap::PageRun> used_pages(
      const heap::MappedRange& mapping) const override;
  [[nodiscard]] std::size_t read(Address address, std::span<heap::Word> buffer) const override;
  [[nodiscard]] const std::vector<heap::ThreadState>& threads() const override { return threads_; }

 private:
  Fd memory_;
  Fd pages_;
  std::vector<heap::MappedRange> mappings_;
  std::vector<heap::ThreadState> threads_;
};

class CoreImage final : public heap::ProcessImage {
 public:
  explicit CoreImage(Fd file);

  [[nodiscard]] const heap::CoreFile& core() const { return core_; }
  // Throws unless `file` starts like the one whose first page the core file has at `first_page`.
  void require_same_file(const Fd& file, const heap::CoreFile::CodeFile& mapped) const;

  [[nodiscard]] const std::vector<heap::MappedRange>& mappings() const override {
    return core_.mappings;
  }
  [[nodiscard]] std::vector<heap::PageRun> used_pages(
      const heap::MappedRange& mapping) const override;
  [[nodiscard]] std::size_t read(Address address, std::span<heap::Word> buffer) const override;
  [[nodiscard]] const std::vector<heap::ThreadState>& threads() const override {
    return core_.threads;
  }

 private:
  Fd file_;
  heap::CoreFile core_;
  bool is_sparse_ = false;
};

}  // namespace ocs

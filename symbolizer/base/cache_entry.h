// One file of the cache: values under keys, which are computed when first needed and then appended.
// The file is mapped, and a SharedArray in a value points into the mapping, so a large table is
// searched where it lies. daemon/files/cache chooses the file.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "symbolizer/base/fd.h"
#include "symbolizer/base/wire.h"

namespace ocs {

// Copies of a CacheEntry share one file. A failure of the file only makes get() slower.
class CacheEntry {
 public:
  // A value above this size is not stored.
  static constexpr std::uint64_t kMaxValueBytes = 64 << 20;

  // An entry with no file computes every value.
  CacheEntry() = default;
  // To store values, `file` must be open for appending. The checksums cover `name`, so a file that
  // was written under another name counts as damaged. A value is stored only if `is_current` says
  // that what it was computed from is still what the name stands for.
  CacheEntry(Fd file, std::string_view name, std::function<bool()> is_current);

  // Returns the value that the file had under `key` when it was opened, or else `compute()`.
  template <typename Compute>
  [[nodiscard]] auto get(const std::string& key, const Compute& compute) const {
    if (std::optional<WireReader> stored = find(key)) {
      decltype(compute()) value{};
      (*stored)(value);
      return value;
    }
    auto value = compute();
    if (file_) {
      WireWriter writer;
      writer(value);
      writer.align();
      append(key, writer);
    }
    return value;
  }

  // Stores no more values, as some input could not be read and a later run may do better.
  void stop_storing() const;

  // Whether the file failed a checksum or a write. Nothing more is stored, so it is best removed.
  [[nodiscard]] bool is_damaged() const;

 private:
  struct File;

  [[nodiscard]] std::optional<WireReader> find(const std::string& key) const;
  void append(const std::string& key, const WireWriter& value) const;

  std::shared_ptr<File> file_;
};

}  // namespace ocs

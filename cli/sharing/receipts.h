// Keeps the keys that delete uploads, in private files under $XDG_STATE_HOME/ocsampled/uploads.
#pragma once

#include <filesystem>
#include <vector>

#include "cli/sharing/store.h"

namespace ocs {

class Receipts {
 public:
  struct Entry {
    Store::Receipt receipt;
    std::string endpoint;
    std::string profile;  // The absolute path of the file that was sent.
  };

  // Throws if no receipt could be stored.
  Receipts();

  void add(const Entry& entry) const;
  void remove(const Entry& entry) const;
  // Returns the latest upload that a link, a token or a file's name stands for. "" matches any.
  [[nodiscard]] Entry find(const std::string& which) const;

 private:
  std::filesystem::path directory_;
};

}  // namespace ocs

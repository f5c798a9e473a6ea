// Keeps the keys that delete uploaded profiles, in private files under
// $XDG_STATE_HOME/ocsampled/uploads.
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
    std::string profile;  // The absolute path of the profile that was uploaded.
  };

  // Throws if the directory for the receipts cannot be created or written.
  Receipts();

  void add(const Entry& entry) const;
  void remove(const Entry& entry) const;
  // Returns the latest upload that `which` names by its link, token or file. "" matches any upload.
  [[nodiscard]] Entry find(const std::string& which) const;

 private:
  std::filesystem::path directory_;
};

}  // namespace ocs

#pragma once

#include <string>

#include "daemon/sharing/store.h"

namespace ocs {

struct UploadOptions {
  std::string
      input;  // With `remove`: a link, a token, a file's name, or empty for the last upload.
  Store store;
  bool remove = false;
  bool confirmed = false;
  bool keep_identity = false;
  bool keep_arguments = false;
};

int upload(const UploadOptions& options);

}  // namespace ocs

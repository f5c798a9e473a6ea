#include "daemon/sharing/gzipped_profile.h"

#include "symbolizer/base/gzip.h"
#include "symbolizer/formats/firefox.h"

namespace ocs {

std::string gzipped_profile(const Profile& profile) {
  std::string json;
  write_firefox(profile, [&](std::string_view piece) { json += piece; });
  return gzip(json);
}

}  // namespace ocs

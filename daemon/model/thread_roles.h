// Names the threads that the runtime or a library has started, which all inherit the program's
// name.
#pragma once

#include "symbolizer/model/profile.h"

namespace ocs {

constexpr std::string_view kDomainThread = "domain";
constexpr std::string_view kUnnumberedDomain = "domain ?, thread";
constexpr std::string_view kBackupThread = "runtime's backup thread";
constexpr std::string_view kTickThread = "runtime's tick thread";
constexpr std::string_view kPoolWorker = "pool worker";

class ThreadRoles {
 public:
  explicit ThreadRoles(const Profile& profile);

  // Returns the role of a thread that has this function on its stack, or an empty string.
  [[nodiscard]] std::string_view of(std::string_view function) const;
  // Returns the role of a thread with this stack, or an empty string.
  [[nodiscard]] std::string_view of(StackId stack) const;

 private:
  const Profile& profile_;
  bool has_lwt_;
};

}  // namespace ocs

#include "daemon/model/thread_roles.h"

#include "symbolizer/ocaml/libraries.h"

namespace ocs {

std::string_view thread_role_of(std::string_view function) {
  if (function == "domain_thread_func") return kDomainThread;
  if (function == "backup_thread_func") return kBackupThread;
  if (function == "caml_thread_tick") return kTickThread;
  return ocaml::is_pool_worker(function) ? kPoolWorker : "";
}

std::string_view thread_role_of(const Profile& profile, StackId stack) {
  for (const FrameId frame : profile.stacks.path(stack)) {
    const std::string_view role =
        thread_role_of(profile.functions[profile.frames[frame].function].name);
    if (!role.empty()) return role;
  }
  return {};
}

}  // namespace ocs

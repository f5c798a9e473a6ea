#include "daemon/model/thread_roles.h"

#include "symbolizer/ocaml/libraries.h"

namespace ocs {

ThreadRoles::ThreadRoles(const Profile& profile)
    : profile_(profile),
      has_lwt_(std::ranges::any_of(profile.functions, ocaml::is_in_lwt, &Function::name)) {}

std::string_view ThreadRoles::of(std::string_view function) const {
  if (function == "domain_thread_func") return kDomainThread;
  if (function == "backup_thread_func") return kBackupThread;
  if (function == "caml_thread_tick") return kTickThread;
  // Lwt_unix runs blocking system calls in a pool that is written in C, where the name is common.
  return ocaml::is_pool_worker(function) || (has_lwt_ && function == "worker_loop") ? kPoolWorker
                                                                                    : "";
}

std::string_view ThreadRoles::of(StackId stack) const {
  for (const FrameId frame : profile_.stacks.path(stack)) {
    const std::string_view role = of(profile_.functions[profile_.frames[frame].function].name);
    if (!role.empty()) return role;
  }
  return {};
}

}  // namespace ocs

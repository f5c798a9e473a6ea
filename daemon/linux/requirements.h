// What the machine must offer before anything is loaded into its kernel.
#pragma once

#include <string>

namespace ocs {

struct KernelIdentity {
  std::string release;    // uname -r
  std::string version;    // uname -v
  std::string signature;  // Ubuntu's /proc/version_signature
};

// Throws if sampling can freeze the kernel. Whether it has the features is found by trying them.
void require_safe_kernel(const KernelIdentity& kernel);

void require_safe_running_kernel();
void require_btf();
void require_own_proc();
[[nodiscard]] bool has_privileges();
void require_privileges();
// Makes all of the checks above.
void require_usable_system();

// Each of these throws if its setting forbids what we do. They explain a failure.
void require_no_lockdown();
void require_perf_events();
void require_readable_memory(bool of_descendants);

// Drops the calling thread's capabilities, except those that a running recording still uses.
void drop_unneeded_capabilities(bool will_open_events);

// Takes as many descriptors, and as high a priority, as we may.
void raise_own_limits();

constexpr const char* kPrivilegeHint =
    "run ocsampled with sudo; in a container, give it CAP_SYS_ADMIN and allow the bpf and "
    "perf_event_open system calls";

}  // namespace ocs

#include <sys/mman.h>

#include "daemon/access/open_mapping.h"
#include "daemon/linux/requirements.h"
#include "symbolizer/base/error.h"
#include "tests/unit/catch.h"

namespace ocs {
namespace {

TEST_CASE("a file with the same inode number on another device is not the mapped one") {
  const Fd memory(memfd_create("code", MFD_CLOEXEC));
  const FileStamp stamp = stamp_of(memory);
  CodeMapping mapping{.device = stamp.device,
                      .inode = stamp.inode,
                      .path = "/proc/self/fd/" + std::to_string(memory.get())};
  CHECK(open_mapping(mapping, 0, false).get() >= 0);
  mapping.device++;
  CHECK(open_mapping(mapping, 0, false).get() < 0);
}

TEST_CASE("kernels that sampling can freeze are refused") {
  const auto classify = [](const KernelIdentity& kernel) -> std::string {
    try {
      require_safe_kernel(kernel);
      return "safe";
    } catch (const Error&) {
      return "freezes";
    }
  };
  CHECK(classify({"5.14.0-503.14.1.el9_5.x86_64", "#1 SMP PREEMPT_DYNAMIC", ""}) == "safe");
  CHECK(classify({"5.19.0-50-generic", "#50-Ubuntu", "Ubuntu 5.19.0-50.50-generic 5.19.17\n"}) ==
        "freezes");
  CHECK(classify({"6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", ""}) ==
        "freezes");
  CHECK(classify({"6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)", ""}) ==
        "safe");
  CHECK(classify({"6.1.35", "#1 SMP", ""}) == "freezes");
  CHECK(classify({"6.2.0-39-generic", "#40-Ubuntu", "Ubuntu 6.2.0-39.40-generic 6.2.16\n"}) ==
        "freezes");
  CHECK(classify({"6.3.0-7-generic", "#7-Ubuntu", "Ubuntu 6.3.0-7.7-generic 6.3.12\n"}) == "safe");
  CHECK(classify({"6.3.9-arch1-1", "#1 SMP", ""}) == "freezes");
  CHECK(classify({"6.6.87.2-microsoft-standard-WSL2", "#1 SMP", ""}) == "safe");
  CHECK(classify({"7.0-rc1", "#1 SMP", ""}) == "safe");
}

TEST_CASE("kernels before 6.1 are too old") {
  CHECK_THROWS_AS(require_recent_kernel({"5.15.0-125-generic", "#135-Ubuntu",
                                         "Ubuntu 5.15.0-125.135-generic 5.15.167\n"}),
                  Error);
  CHECK_THROWS_AS(require_recent_kernel({"6.0.12", "#1 SMP", ""}), Error);
  CHECK(can_freeze({"6.0.12", "#1 SMP", ""}));
  CHECK_NOTHROW(
      require_recent_kernel({"6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1", ""}));
}

}  // namespace
}  // namespace ocs

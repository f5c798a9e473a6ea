#include "daemon/sandbox/worker.h"

#include <fcntl.h>
#include <grp.h>
#include <malloc.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <map>

#include "daemon/linux/capabilities.h"
#include "daemon/sandbox/messages.h"
#include "symbolizer/binary/namer.h"
#include "symbolizer/ocaml/runtime_functions.h"

namespace ocs {
namespace {

constexpr rlim_t kParserMemory = rlim_t{1} << 30;
constexpr uid_t kNobody = 65534;

void lower_limit(int resource, rlim_t most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_max, most);
  setrlimit(resource, &limit);
}

// Afterwards the process can only compute, and use the descriptors that it is sent.
void enter_sandbox() {
  close_range(STDERR_FILENO, ~0U, 0);
  close(STDOUT_FILENO);
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  lower_limit(RLIMIT_AS, pages * OCS_PAGE_SIZE + kParserMemory);
  lower_limit(RLIMIT_CORE, 0);
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  // Only root can change its user. The service's own user is confined well enough by what follows.
  std::ignore = setgroups(0, nullptr) == 0 && setgid(kNobody) == 0 && setuid(kNobody) == 0;
  drop_all_capabilities();
  prctl(PR_SET_NAME, "ocsampled-parse");
  prctl(PR_SET_DUMPABLE, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);

  const std::unique_ptr<void, decltype(&seccomp_release)> filter(
      seccomp_init(SCMP_ACT_ERRNO(EPERM)), seccomp_release);
  for (const char* call :
       {"brk", "clock_gettime", "close", "exit_group", "fstat", "futex", "getrandom", "lseek",
        "madvise", "mmap", "mremap", "munmap", "newfstatat", "poll", "pread64", "read", "recvmsg",
        "restart_syscall", "sendmsg"}) {
    seccomp_rule_add(filter.get(), SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(call), 0);
  }
  const scmp_arg_cmp only_flags{1, SCMP_CMP_EQ, F_GETFD, 0};
  seccomp_rule_add_array(filter.get(), SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1, &only_flags);
  // A kernel without seccomp leaves the other measures.
  if (const int code = seccomp_load(filter.get()); code != 0 && prctl(PR_GET_SECCOMP) >= 0)
    throw system_error("cannot confine the parser", "", -code);
}

struct ParsedFile {
  Fd fd;
  Binary binary;
  Namer namer{};
};

class ParsedFiles {
 public:
  ParseReply answer(const ParseRequest& request, std::vector<Fd> fds) {
    fds.resize(2);
    Fd file = request.has_file ? std::move(fds[0]) : Fd();
    ParseReply reply;
    switch (request.kind) {
      case ParseRequest::Kind::kClassify:
        reply.outline.kind = classify_binary(file.get());
        break;
      case ParseRequest::Kind::kLoad:
        // The table goes to the caller, so only what naming needs is kept.
        reply.outline = load(request.file, std::move(file)).binary;
        files_.at(request.file).binary.unwind_table = std::vector<std::uint32_t>();
        break;
      case ParseRequest::Kind::kName:
        reply.locations = name(request, load(request.file, std::move(file)),
                               std::move(fds[request.has_file ? 1 : 0]));
        break;
      case ParseRequest::Kind::kDrop:
        files_.erase(request.file);
    }
    return reply;
  }

 private:
  // A parser that has replaced a crashed one loads each file again when it is first asked about it.
  ParsedFile& load(FileId id, Fd fd) {
    if (const auto known = files_.find(id); known != files_.end()) return known->second;
    Binary binary = load_binary(fd.get());
    return files_.emplace(id, ParsedFile{std::move(fd), std::move(binary)}).first->second;
  }

  static std::vector<Location> name(const ParseRequest& request, ParsedFile& file, Fd debug_file) {
    if (!file.namer) {
      file.namer =
          make_namer(file.binary, request.file_name, request.file_is_unchanged ? file.fd.get() : -1,
                     std::move(debug_file), request.wants_lines);
    }
    std::vector<Location> locations;
    for (const std::uint64_t key : request.offsets) {
      const auto [offset, detail] = split_detail(key);
      const auto address = file.binary.address_of(offset, 1);
      const bool is_word = detail >= OCS_FIRST_WORD && detail < OCS_FIRST_GC_PHASE;
      const auto word = is_word ? std::optional(detail - OCS_FIRST_WORD) : std::nullopt;
      Location& location = locations.emplace_back(address ? file.namer(*address, word)
                                                          : label(request.file_name, Role::kC));
      if (detail >= OCS_FIRST_GC_PHASE && location.observed == Activity::kOther)
        location.observed = ocaml::activity_in_phase(detail - OCS_FIRST_GC_PHASE);
    }
    return locations;
  }

  std::map<FileId, ParsedFile> files_;
};

}  // namespace

int run_parser() {
  enter_sandbox();
  Channel channel{Fd(STDIN_FILENO)};
  ParsedFiles files;
  while (true) {
    const auto request = receive_message<ParseRequest>(channel, kForever);
    ParseReply reply;
    try {
      reply = files.answer(request, channel.take_fds());
    } catch (const Error& error) {
      reply.error = error.what();
    }
    send_message(channel, reply, kForever);
    reply = {};
    malloc_trim(0);
  }
}

}  // namespace ocs
